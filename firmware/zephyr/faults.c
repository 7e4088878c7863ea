// Tells the host of Zephyr's fatal errors, so that it can name the function and the line.
#include <zephyr/fatal.h>
#include <zephyr/kernel.h>

#include "hil/harness.h"

static const char *fault_kind(unsigned int reason) {
  switch (reason) {
    case K_ERR_SPURIOUS_IRQ:
      return "unexpected_exception";
    case K_ERR_STACK_CHK_FAIL:
      return "stack_overflow";
    case K_ERR_KERNEL_OOPS:
      return "kernel_oops";
    case K_ERR_KERNEL_PANIC:
      return "kernel_panic";
    default:
      return "cpu_exception";
  }
}

void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *frame) {
  uint32_t pc = 0, caller = 0;
  if (frame) {
#if defined(CONFIG_ARM)
    pc = frame->basic.pc, caller = frame->basic.lr;
#elif defined(CONFIG_RISCV)
    pc = frame->mepc, caller = frame->ra;
#endif
  }
  hil_report_fault(fault_kind(reason), pc, caller, reason, 0);
  k_fatal_halt(reason);
}
