// The MPS2 and MPS3 boards as QEMU emulates them. The stopwatch counts instructions: with -icount
// the FPGA's counters advance by a fixed amount for each one.
#include "hil/port.h"

#include "board_config.h"
#include "cortex_m.h"

// Cortex-M System Design Kit TRM, "APB UART".
#define UART_DATA REG32(UART_BASE + 0x00)
#define UART_STATE REG32(UART_BASE + 0x04)
#define UART_STATE_TX_FULL (1u << 0)
#define UART_STATE_RX_FULL (1u << 1)
#define UART_CTRL REG32(UART_BASE + 0x08)
#define UART_CTRL_TX_ENABLE (1u << 0)
#define UART_CTRL_RX_ENABLE (1u << 1)
#define UART_CTRL_RX_INTERRUPT (1u << 3)
#define UART_INTCLEAR REG32(UART_BASE + 0x0C)
#define UART_INTCLEAR_RX (1u << 1)
#define UART_BAUDDIV REG32(UART_BASE + 0x10)
#define UART_BAUDDIV_MIN 16

// AN386, "FPGA system control and I/O".
#define FPGAIO_CLK100HZ REG32(FPGAIO_BASE + 0x14)
#define FPGAIO_COUNTER REG32(FPGAIO_BASE + 0x18)

// Armv7-M Architecture Reference Manual, B3.5. The 16 MB below the stack are closed.
#define MPU_CTRL REG32(0xE000ED94)
#define MPU_CTRL_ON_OVER_DEFAULT_MAP 5u
#define MPU_RBAR REG32(0xE000ED9C)
#define MPU_RBAR_REGION_0 (1u << 4)
#define MPU_RASR REG32(0xE000EDA0)
#define MPU_RASR_ENABLE_WITH_NO_ACCESS 1u
#define GUARD_BITS 24

// hil starts QEMU with -icount shift=7, which is 128 ns an instruction. COUNTER then gains
// more than two an instruction, so rounding recovers the exact number.
#define INSTRUCTIONS_PER_CENTISECOND (10000000 / 128)

static uint32_t counts_per_centisecond, fine_start, coarse_start;

// COUNTER's rate differs between boards, so time a loop that is one centisecond long.
static void calibrate(void) {
  uint32_t rounds = INSTRUCTIONS_PER_CENTISECOND / 2, start = FPGAIO_COUNTER;
  __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(rounds) : : "cc");
  counts_per_centisecond = (FPGAIO_COUNTER - start + 500) / 1000 * 1000;
}

// QEMU ignores a write below the RAM, so a large frame could overflow the stack unseen.
static void guard_the_stack(void) {
#if __ARM_ARCH >= 8
  __asm__ volatile("msr msplim, %0" ::"r"(hil_stack_low));
#elif __ARM_ARCH == 7
  uint32_t size = 1u << GUARD_BITS, low = (uint32_t)hil_stack_low;
  if (low % size) return;
  MPU_RBAR = (low - size) | MPU_RBAR_REGION_0;
  MPU_RASR = (GUARD_BITS - 1) << 1 | MPU_RASR_ENABLE_WITH_NO_ACCESS;
  MPU_CTRL = MPU_CTRL_ON_OVER_DEFAULT_MAP;
  barrier();
#endif
}

void hil_port_init(void) {
  guard_the_stack();
  UART_BAUDDIV = UART_BAUDDIV_MIN;
  UART_CTRL = UART_CTRL_TX_ENABLE | UART_CTRL_RX_ENABLE | UART_CTRL_RX_INTERRUPT;
  // The interrupt only ends a WFI, so that an idle emulator sleeps. It is never taken.
  __asm__ volatile("cpsid i");
  NVIC_ISER(UART_RX_IRQ) = NVIC_BIT(UART_RX_IRQ);
  calibrate();
}

uint8_t hil_port_read(void) {
  while (!(UART_STATE & UART_STATE_RX_FULL)) {
    UART_INTCLEAR = UART_INTCLEAR_RX;
    NVIC_ICPR(UART_RX_IRQ) = NVIC_BIT(UART_RX_IRQ);
    if (!(UART_STATE & UART_STATE_RX_FULL)) __asm__ volatile("wfi");
  }
  return (uint8_t)UART_DATA;
}

void hil_port_write(uint8_t byte) {
  while (UART_STATE & UART_STATE_TX_FULL) continue;
  UART_DATA = byte;
}

void hil_port_timer_start(void) {
  coarse_start = FPGAIO_CLK100HZ;
  fine_start = FPGAIO_COUNTER;
}

uint64_t hil_port_timer_stop(void) {
  uint32_t fine = FPGAIO_COUNTER - fine_start;
  uint64_t rate = counts_per_centisecond;
  uint64_t counts = hil_widen(fine, (FPGAIO_CLK100HZ - coarse_start) * rate);
  return rate ? (counts * INSTRUCTIONS_PER_CENTISECOND + rate / 2) / rate : 0;
}

uint32_t hil_port_clock_hz(void) { return 0; }

const char *hil_port_facts(void) { return ""; }
