/* The ESP32-C3's ROM copies the whole image into SRAM, which the core sees twice: on the data bus,
   and INSTRUCTION_BUS higher on the instruction bus. See cortex-m/link.ld on regions and the stack.
   A chip that starts otherwise has a link.ld in its board's folder. */
INCLUDE memory.ld
INSTRUCTION_BUS = 0x700000;

SECTIONS {
  hil_stack_low = HIL_RAM_ORIGIN;
  hil_stack_high = HIL_RAM_ORIGIN + HIL_STACK_SIZE;

  .text ALIGN(HIL_RAM_ORIGIN + HIL_STACK_SIZE + INSTRUCTION_BUS, 256) : {
    KEEP(*(.vectors))
    *(.text .text.*)
    /* The core fetches ahead. */
    . = ALIGN(. + 16, 16);
  }
  .rodata ADDR(.text) + SIZEOF(.text) - INSTRUCTION_BUS : {
    *(.rodata .rodata.* .srodata .srodata.*)
    . = ALIGN(4);
    hil_constructors_start = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    hil_constructors_end = .;
    . = ALIGN(16);
  }
  .data . : {
    hil_data_start = .;
    hil_data_load = .;
    *(.sdata .sdata.* .data .data.*)
    . = ALIGN(4);
    hil_data_end = .;
  }
  /* picolibc keeps errno and the like for each thread. Those that start as zero take no addresses
     of their own, so .bss leaves them room. */
  .tdata ALIGN(16) : { hil_thread_start = .; *(.tdata .tdata.*) . = ALIGN(16); }
  .tbss . (NOLOAD) : { *(.tbss .tbss.* .tcommon) }
  .bss . (NOLOAD) : {
    hil_bss_start = .;
    . += SIZEOF(.tbss);
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(16);
    hil_bss_end = .;
  }
  hil_arena_start = .;
  hil_arena_end = HIL_RAM_ORIGIN + HIL_RAM_SIZE;

  /DISCARD/ : { *(.eh_frame*) }
}
