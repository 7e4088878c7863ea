// The Cortex-M7's caches. Armv7-M ARM, B2.2.7, B3.5 and B4.8.
#include "cortex_m.h"

#define SCB_CCR REG32(0xE000ED14)
#define SCB_CCR_DC (1u << 16)
#define SCB_CCR_IC (1u << 17)
#define SCB_CCSIDR REG32(0xE000ED80)
#define SCB_CSSELR REG32(0xE000ED84)
#define SCB_ICIALLU REG32(0xE000EF50)
#define SCB_DCISW REG32(0xE000EF60)

#define MPU_CTRL REG32(0xE000ED94)
#define MPU_CTRL_ON_OVER_DEFAULT_MAP 5u
#define MPU_RNR REG32(0xE000ED98)
#define MPU_RBAR REG32(0xE000ED9C)
#define MPU_RASR REG32(0xE000EDA0)
#define MPU_RASR_ENABLE 1u
#define MPU_RASR_4GB (31u << 1)
#define MPU_RASR_EIGHTHS_LEFT_OUT(mask) ((mask) << 8)
#define MPU_RASR_XN (1u << 28)

// The core reads ahead, and can hang on external memory that is not there. This closes
// 0x60000000 to 0xDFFFFFFF.
static void close_external_memory(void) {
  MPU_RNR = 0;
  MPU_RBAR = 0;
  MPU_RASR = MPU_RASR_XN | MPU_RASR_EIGHTHS_LEFT_OUT(0x87u) | MPU_RASR_4GB | MPU_RASR_ENABLE;
  MPU_CTRL = MPU_CTRL_ON_OVER_DEFAULT_MAP;
}

void hil_enable_caches(void) {
  close_external_memory();
  SCB_CSSELR = 0;
  barrier();
  // Invalidating a cache that is on would lose what it holds.
  if (!(SCB_CCR & SCB_CCR_DC)) {
    uint32_t last_set = SCB_CCSIDR >> 13 & 0x7FFF, last_way = SCB_CCSIDR >> 3 & 0x3FF;
    for (uint32_t set = 0; set <= last_set; set++) {
      for (uint32_t way = 0; way <= last_way; way++) SCB_DCISW = way << 30 | set << 5;
    }
  }
  SCB_ICIALLU = 0;
  barrier();
  SCB_CCR |= SCB_CCR_DC | SCB_CCR_IC;
  barrier();
}
