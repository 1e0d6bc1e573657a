/* The few names of CMSIS-Core that CMSIS-DSP's matrix product needs, which its package leaves out. */
#include <arm_acle.h>
#include <stdint.h>

#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __CLZ __builtin_clz
#define __SSAT __ssat
#define __SMLALD __smlald
