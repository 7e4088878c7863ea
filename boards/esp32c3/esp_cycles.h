// The core has no mcycle, but a performance counter of Espressif's own in three CSRs.
#pragma once

#include <stdint.h>

#define CSR_EVENT "0x7E0"
#define CSR_MODE "0x7E1"
#define CSR_COUNT "0x7E2"

// Event 1 is every cycle, and mode 1 is counting with no saturation.
static inline uint32_t esp_cycles(void) {
  uint32_t count;
  __asm__ volatile("csrwi " CSR_EVENT ", 1\ncsrwi " CSR_MODE ", 1\ncsrr %0, " CSR_COUNT
                   : "=r"(count)
                   :
                   : "memory");
  return count;
}
