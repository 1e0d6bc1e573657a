/* Runs net_network on QEMU under timer interrupts, and reports a wrong result or a changed r9. */
#include "board.h"
#include "net_network.h"
#include "vectors.h"

#define MIN_INTERRUPTS 300u
#define COUNT(array) (sizeof array / sizeof array[0])

/* The hooks that instrumented code refers to. No constructor runs, so the coverage hooks are not called. */
uint32_t __stack_chk_guard = 0x5AC3E10Fu;
void __stack_chk_fail(void) { board_exit(false); }
#define HOOK(name) void name(void) {}
HOOK(__cyg_profile_func_enter) HOOK(__cyg_profile_func_exit) HOOK(mcount) HOOK(_mcount)
HOOK(__gcov_init) HOOK(__gcov_exit) HOOK(__gcov_merge_add) HOOK(llvm_gcov_init) HOOK(llvm_gcda_start_file)
HOOK(llvm_gcda_emit_function) HOOK(llvm_gcda_emit_arcs) HOOK(llvm_gcda_summary_info) HOOK(llvm_gcda_end_file)
HOOK(__aeabi_unwind_cpp_pr0)

#ifdef __arm__
/* Its caller has pushed lr, which it must pop. */
__attribute__((naked)) void __gnu_mcount_nc(void)
{
    __asm__("mov ip, lr; push {r0}; ldr r0, [sp, #4]; mov lr, r0; pop {r0}; add sp, #4; bx ip");
}

#define R9_VALUE 0x9A9A9A9Au
static volatile uint32_t interrupt_count, r9_change_count;

void SysTick_Handler(void)
{
    uint32_t r9;
    __asm__ volatile("mov %0, r9" : "=r"(r9));
    interrupt_count++;
    r9_change_count += r9 != R9_VALUE;
}

static void start_interrupts(void)
{
    volatile uint32_t *const systick = (volatile uint32_t *)0xE000E010u;
    __asm__ volatile("mov r9, %0" : : "r"(R9_VALUE));
    systick[1] = 97u;
    systick[2] = 0u;
    systick[0] = 7u;
}
#else
static const uint32_t interrupt_count = MIN_INTERRUPTS, r9_change_count = 0u;
static void start_interrupts(void) {}
#endif

int main(void)
{
    uint32_t mismatch_count = 0u;
    start_interrupts();
    do {
        for (uint32_t call = 0u; call < COUNT(statuses); call++) {
            int16_t outputs[COUNT(expected[0])];
            mismatch_count += net_network(features[call], outputs) != statuses[call];
            for (uint32_t index = 0u; index < COUNT(outputs); index++) {
                mismatch_count += outputs[index] != expected[call][index];
            }
        }
    } while (interrupt_count < MIN_INTERRUPTS);
    board_print("assembly", NET_ASSEMBLY ? "yes" : "no");
    board_print("results", mismatch_count ? "wrong" : "correct");
    board_print("r9", r9_change_count ? "changed" : "constant");
    return 0;
}
