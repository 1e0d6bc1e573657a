"""One record per core."""

from dataclasses import replace

from ctgen.codegen.targets.records import Architecture, Board, Target, TimingModel

ARM = Architecture(
    name="arm",
    gcc="arm-none-eabi-gcc",
    gcc_flags="-mthumb",
    clang_triple="arm-none-eabi",
    qemu="qemu-system-arm",
    semihosting="bkpt",
    first_argument=0,
    stack_pointer=13,
    frame_pointer=7,
    link_register=14,
    caller_saved_registers=(0, 1, 2, 3, 12, 14),
)
RISCV = Architecture(
    name="riscv",
    gcc="riscv64-unknown-elf-gcc",
    gcc_flags="-ffreestanding",
    clang_triple="riscv32-unknown-elf",
    qemu="qemu-system-riscv32 -bios none",
    semihosting="ebreak",
    first_argument=10,
    stack_pointer=2,
    frame_pointer=8,
    link_register=1,
    caller_saved_registers=(1, 5, 6, 7, *range(10, 18), *range(28, 32)),
)

_CACHED_FLASH = (
    "with wait states, flash like an STM32F4's (16-byte lines, prefetch, 1 KB of code cache, "
    "128 bytes of data cache), with both caches empty at the call"
)
_UNCACHED_FLASH = "with wait states, flash with no cache or prefetch"
_NO_TABLE = "no timing table that we have checked"
_TCM = "tightly coupled memory or warm caches"
_TCM_OR_FLASH = f"at 0 wait states, code and data in {_TCM}, as L1 misses are not modelled; {_CACHED_FLASH}"
_M4_TIMING = TimingModel("three_stage", (("[su]div", 12), ("vmov", 2)))
_L1_TIMING = TimingModel(
    "three_stage", (("[su]div", 20), ("vmov", 2)), zero_wait_memory=_TCM, borrowed_from="adjusted Cortex-M4"
)

CORTEX_M0PLUS = Target(
    name="cortex-m0plus",
    core="cortex-m0plus",
    architecture=ARM,
    backend="thumb1",
    w8_arithmetic="w8a8",
    clock_hz=133e6,
    wait_states=0,
    part="RP2040, run from RAM",
    gcc_flags="-mcpu=cortex-m0plus",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m0plus",
    unicorn_cpu="UC_CPU_ARM_CORTEX_M0",
    supports_unaligned_access=False,
    timing=TimingModel("two_stage", has_flash_cache=False),
    timing_source="the instruction timings of Arm's Cortex-M0+ Technical Reference Manual",
    timing_assumes=f"the multiplier of --multiplier-cycles (1 by default, or 32); {_UNCACHED_FLASH}",
    multiplier_choices=(1, 32),
    cycle_counter="systick",
    boards=(Board("microbit", 0, 256, 0x2000_0000, 16),),
)
CORTEX_M3 = Target(
    name="cortex-m3",
    core="cortex-m3",
    architecture=ARM,
    backend="thumb1",
    w8_arithmetic="w8a8",
    clock_hz=120e6,
    wait_states=3,
    part="STM32F207",
    gcc_flags="-mcpu=cortex-m3",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m3",
    unicorn_cpu="UC_CPU_ARM_CORTEX_M3",
    timing=TimingModel("three_stage", (("[su]div", 12), ("ml[as]", 2), ("[su]mull", 5), ("[su]mlal", 7))),
    timing_source="the instruction and load/store timings of Arm's Cortex-M3 Technical Reference Manual",
    timing_assumes=f"worst-case long multiplication; {_CACHED_FLASH}",
    cycle_counter="dwt",
    boards=(Board("mps2-an385", 0, 4096, 0x2000_0000, 4096),),
)
CORTEX_M4 = Target(
    name="cortex-m4",
    core="cortex-m4",
    architecture=ARM,
    backend="dsp",
    w8_arithmetic="w8a16",
    clock_hz=168e6,
    wait_states=5,
    part="STM32F407",
    gcc_flags="-mcpu=cortex-m4",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m4",
    unicorn_cpu="UC_CPU_ARM_CORTEX_M4",
    timing=_M4_TIMING,
    timing_source="the instruction and load/store timings of Arm's Cortex-M4 Technical Reference Manual",
    timing_assumes=f"RAM without wait states; {_CACHED_FLASH}",
    cycle_counter="dwt",
    boards=(
        Board("mps2-an386", 0, 4096, 0x2000_0000, 4096),
        Board(
            "stm32f407", 0x0800_0000, 1024, 0x2000_0000, 128, "STM32F405 or STM32F407, as on ST's Discovery"
        ),
    ),
)
CORTEX_M7 = Target(
    name="cortex-m7",
    core="cortex-m7",
    architecture=ARM,
    backend="dsp",
    w8_arithmetic="w8a16",
    clock_hz=216e6,
    wait_states=0,
    part="STM32F767, run from TCM",
    gcc_flags="-mcpu=cortex-m7",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m7",
    unicorn_cpu="UC_CPU_ARM_CORTEX_M7",
    timing=replace(_L1_TIMING, branch_penalty=6),
    timing_source=_NO_TABLE,
    timing_assumes=f"Cortex-M4 timings, single issue, 6 more cycles per taken branch; {_TCM_OR_FLASH}",
    cycle_counter="dwt_locked",
    boards=(Board("mps2-an500", 0, 4096, 0x2000_0000, 4096),),
)
CORTEX_M33 = Target(
    name="cortex-m33",
    core="cortex-m33",
    architecture=ARM,
    backend="dsp",
    w8_arithmetic="w8a16",
    clock_hz=160e6,
    wait_states=4,
    part="STM32U575",
    gcc_flags="-mcpu=cortex-m33",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m33+dsp",
    unicorn_cpu="UC_CPU_ARM_CORTEX_M33",
    timing=replace(_M4_TIMING, borrowed_from="Cortex-M4"),
    timing_source=_NO_TABLE,
    timing_assumes=f"the DSP extension; Cortex-M4 timings; {_CACHED_FLASH}",
    cycle_counter="dwt",
    boards=(Board("mps2-an505", 0x1000_0000, 4096, 0x3800_0000, 2048),),
)
CORTEX_R5 = Target(
    name="cortex-r5",
    core="cortex-r5",
    architecture=replace(ARM, semihosting="svc"),
    backend="dsp",
    w8_arithmetic="w8a16",
    clock_hz=330e6,
    wait_states=0,
    part="RM57L843, run from cache",
    gcc_flags="-mcpu=cortex-r5",
    zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_r5",
    unicorn_cpu="UC_CPU_ARM_CORTEX_R5",
    timing=replace(_L1_TIMING, branch_penalty=8),
    timing_source=_NO_TABLE,
    timing_assumes=f"Thumb; Cortex-M4 timings, single issue, 8 more cycles per taken branch; {_TCM_OR_FLASH}",
    cycle_counter="pmccntr",
)
RV32IMC = Target(
    name="rv32imc",
    core="rv32imc",
    architecture=RISCV,
    backend="rv32",
    w8_arithmetic="w8a8",
    clock_hz=160e6,
    wait_states=0,
    part="ESP32-C3 class, run from RAM",
    gcc_flags="-march=rv32imc -mabi=ilp32",
    zig_flags="-target riscv32-freestanding-none -mcpu=generic_rv32+m+c",
    unicorn_cpu="UC_CPU_RISCV32_SIFIVE_E31",
    supports_unaligned_access=False,
    timing=TimingModel("ibex", (("div|rem", 38), ("mulh", 2)), has_flash_cache=False, borrowed_from="Ibex"),
    timing_source="the pipeline table in the manual of lowRISC's Ibex core",
    timing_assumes=f"an Ibex with the single-cycle multiplier; {_UNCACHED_FLASH}",
    cycle_counter="riscv",
    boards=(Board("virt", 0x8000_0000, 8192, 0x8080_0000, 8192),),
)
PORTABLE = replace(
    CORTEX_M4,
    name="portable",
    backend="portable",
    part="any core; checked on a Cortex-M4",
    timing=replace(_M4_TIMING, borrowed_from="Cortex-M4"),
    timing_assumes="a Cortex-M4 as a stand-in, so the budget is checked only if --clock is given",
)

TARGETS = {
    target.name: target
    for target in (PORTABLE, CORTEX_M0PLUS, CORTEX_M3, CORTEX_M4, CORTEX_M7, CORTEX_M33, CORTEX_R5, RV32IMC)
}
DEFAULT_TARGET = CORTEX_M4.name
