/* The emulator's memory. The harness has a section of its own, so that it is not counted as firmware. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 16M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 8M
}
SECTIONS {
    .text : { KEEP(*(.text.harness_*)) . = ALIGN(16); harness_end = .; KEEP(*(.text*)) } > FLASH
    .rodata : ALIGN(16) { *(.rodata*) *(.srodata*) } > FLASH
    .data : { *(.data*) *(.sdata*) } > RAM
    .bss : { *(.bss*) *(.sbss*) *(COMMON) } > RAM
    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame*) }
}
