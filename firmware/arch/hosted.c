// What a C library expects of a system, on a board that has none.
#include <stddef.h>
#include <stdint.h>

#include "hil/harness.h"

#if __STDC_HOSTED__

void *__dso_handle;

// Only an image with functions of the user's has a heap; see runtime/pipeline.
__attribute__((weak)) void *_sbrk(ptrdiff_t increment) {
  (void)increment;
  return (void *)-1;
}

// A failed check in TFLM ends here.
void abort(void) {
  hil_report_fault("abort", 0, (uint32_t)(uintptr_t)__builtin_return_address(0), 0, 0);
  for (;;) continue;
}

void __assert_func(const char *file, int line, const char *function, const char *condition) {
  (void)file, (void)line, (void)function, (void)condition;
  hil_report_fault("failed_assertion", 0, (uint32_t)(uintptr_t)__builtin_return_address(0), 0, 0);
  for (;;) continue;
}

#endif
