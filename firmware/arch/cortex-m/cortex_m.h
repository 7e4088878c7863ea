// The System Control Space, from the Armv7-M Architecture Reference Manual, B3.2 to B3.4.
#pragma once

#include "bare_metal.h"

#define NVIC_ISER(irq) REG32(0xE000E100 + (irq) / 32 * 4)
#define NVIC_ICPR(irq) REG32(0xE000E280 + (irq) / 32 * 4)
#define NVIC_BIT(irq) (1u << (irq) % 32)

#define SYST_CSR REG32(0xE000E010)
#define SYST_CSR_RUN_ON_CORE_CLOCK_WITH_INTERRUPT 7u
#define SYST_RVR REG32(0xE000E014)
#define SYST_CVR REG32(0xE000E018)

#define SCB_VTOR REG32(0xE000ED08)
#define SCB_CFSR REG32(0xE000ED28)
#define SCB_CFSR_MEMMANAGE 0x000000FFu
#define SCB_CFSR_MMARVALID (1u << 7)
#define SCB_CFSR_BUSFAULT 0x0000FF00u
#define SCB_CFSR_BFARVALID (1u << 15)
#define SCB_CFSR_UNDEFINSTR (1u << 16)
#define SCB_CFSR_STKOF (1u << 20)
#define SCB_CFSR_UNALIGNED (1u << 24)
#define SCB_MMFAR REG32(0xE000ED34)
#define SCB_BFAR REG32(0xE000ED38)
#define SCB_CPACR REG32(0xE000ED88)
#define SCB_CPACR_FPU (0xFu << 20)

static inline void barrier(void) { __asm__ volatile("dsb\n isb" ::: "memory"); }

void hil_systick_handler(void);

// Turns a Cortex-M7's instruction and data caches on.
void hil_enable_caches(void);
