// The system timer, which is divided down from the crystal whatever the core's clock is.
// ESP32-S3 Technical Reference Manual, chapter 11.
#pragma once

#include "bare_metal.h"

#define SYSTIMER_UNIT0_OP REG32(0x60023004)
#define SYSTIMER_UNIT0_OP_VALID (1u << 29)
#define SYSTIMER_UNIT0_OP_UPDATE (1u << 30)
#define SYSTIMER_UNIT0_HI REG32(0x60023040)
#define SYSTIMER_UNIT0_LO REG32(0x60023044)
#define SYSTIMER_MHZ 16u

static inline uint64_t esp32s3_microseconds(void) {
  // Writing VALID clears it.
  SYSTIMER_UNIT0_OP = SYSTIMER_UNIT0_OP_UPDATE | SYSTIMER_UNIT0_OP_VALID;
  while (!(SYSTIMER_UNIT0_OP & SYSTIMER_UNIT0_OP_VALID)) continue;
  return ((uint64_t)SYSTIMER_UNIT0_HI << 32 | SYSTIMER_UNIT0_LO) / SYSTIMER_MHZ;
}
