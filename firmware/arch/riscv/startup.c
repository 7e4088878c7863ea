// Reset and faults, in machine mode with no interrupts.
#include "bare_metal.h"
#include "hil/harness.h"

// mcause, from the RISC-V privileged specification, "Machine Cause Register".
enum {
  FETCH_FAULT = 1,
  ILLEGAL_INSTRUCTION = 2,
  LOAD_MISALIGNED = 4,
  LOAD_FAULT = 5,
  STORE_MISALIGNED = 6,
  STORE_FAULT = 7,
};

__attribute__((used)) static void report(uint32_t cause, uint32_t pc, uint32_t caller,
                                         uint32_t address, uint32_t *stack) {
  int is_access = cause == FETCH_FAULT || cause == LOAD_FAULT || cause == STORE_FAULT;
  int is_unaligned = cause == LOAD_MISALIGNED || cause == STORE_MISALIGNED;
  const char *kind = stack < hil_stack_low          ? "stack_overflow"
                     : is_access                    ? "bus_fault"
                     : is_unaligned                 ? "unaligned_access"
                     : cause == ILLEGAL_INSTRUCTION ? "undefined_instruction"
                                                    : "unexpected_exception";
  hil_report_fault(kind, pc, caller, cause, is_access || is_unaligned ? address : 0);
  for (;;) continue;
}

__asm__(
    // Exceptions enter at the start of the table in either of mtvec's modes.
    ".pushsection .vectors, \"ax\"\n"
    "vectors:\n"
    "  csrr a0, mcause\n"
    "  csrr a1, mepc\n"
    "  mv a2, ra\n"
    "  csrr a3, mtval\n"
    "  mv a4, sp\n"
    "  la sp, hil_stack_high\n"
    "  call report\n"
    ".popsection\n"

    ".pushsection .text.hil_reset, \"ax\"\n"
    ".global hil_reset\n"
    "hil_reset:\n"
    // mstatus.MIE masks interrupts. The ESP32-C3's mtvec has only the vectored mode, which is 1.
    "  csrci mstatus, 8\n"
    "  la a0, vectors + 1\n"
    "  csrw mtvec, a0\n"
    "  la sp, hil_stack_high\n"
#if __STDC_HOSTED__
    "  la tp, hil_thread_start\n"
#endif
    "  call hil_start\n"
    ".popsection");
