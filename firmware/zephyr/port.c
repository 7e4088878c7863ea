// The port for every Zephyr board: the harness in a thread of its own, over the polling UART API
// and the timing functions.
#include "hil/port.h"

#include <zephyr/device.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>
#include <zephyr/timing/timing.h>
#include <zephyr/version.h>

#include "hil/harness.h"

#if DT_HAS_CHOSEN(hil_uart)
#define UART_NODE DT_CHOSEN(hil_uart)
#else
#define UART_NODE DT_CHOSEN(zephyr_console)
#endif

// hil starts QEMU with -icount shift=7, which is 128 ns an instruction.
#define QEMU_INSTRUCTIONS_PER_SECOND (NSEC_PER_SEC / 128)
// Any other source of the timing functions is a timer with a clock of its own.
#if defined(CONFIG_BOARD_HAS_TIMING_FUNCTIONS) || defined(CONFIG_SOC_HAS_TIMING_FUNCTIONS)
#define COUNTS_CYCLES 0
#elif defined(CONFIG_CORTEX_M_DWT) || defined(CONFIG_XTENSA)
#define COUNTS_CYCLES 1
#elif defined(CONFIG_CORTEX_M_SYSTICK)
#define COUNTS_CYCLES !DT_PROP_OR(DT_NODELABEL(systick), external_clock_source, 0)
#else
#define COUNTS_CYCLES 0
#endif

#if defined(CONFIG_HIL_ON_QEMU)
#define TICKS_PER_SECOND QEMU_INSTRUCTIONS_PER_SECOND
#define UNIT_FACT ""
#elif COUNTS_CYCLES
#define TICKS_PER_SECOND timing_freq_get()
#define UNIT_FACT ""
#else
#define TICKS_PER_SECOND USEC_PER_SEC
#define UNIT_FACT " counts=microseconds"
#endif

// The kernel may keep a sentinel at the end of the stack, where the harness must not paint.
#define SENTINEL_WORDS 4

static const struct device *const uart = DEVICE_DT_GET(UART_NODE);
static uint8_t arena[CONFIG_HIL_ARENA_SIZE] __aligned(16) __noinit;
static hil_stack stack;
static K_TIMER_DEFINE(far_off, NULL, NULL);
static timing_t fine_start;
static int64_t coarse_start;

void hil_port_init(void) {
  const struct k_thread *thread = k_current_get();
  stack.low = (uint32_t *)thread->stack_info.start + SENTINEL_WORDS;
  stack.high =
      (uint32_t *)(thread->stack_info.start + thread->stack_info.size - thread->stack_info.delta);
  timing_init();
  timing_start();
}

uint8_t hil_port_read(void) {
  unsigned char byte;
  while (uart_poll_in(uart, &byte) != 0) k_yield();
  return byte;
}

void hil_port_write(uint8_t byte) { uart_poll_out(uart, byte); }

void hil_port_timer_start(void) {
#ifdef CONFIG_CORTEX_M_DWT
  // A debugger switches the DWT off as it leaves, and timing_init does its work only once.
  arch_timing_init();
#endif
  // A tickless kernel now sets its timer anew, so that the next interrupt is as far off each time.
  k_timer_start(&far_off, K_HOURS(1), K_NO_WAIT);
  coarse_start = k_uptime_ticks();
  fine_start = timing_counter_get();
}

// Most of the timing functions' counters have 32 bits, so the kernel's uptime widens them.
uint64_t hil_port_timer_stop(void) {
  timing_t fine_end = timing_counter_get();
  uint64_t coarse = (uint64_t)(k_uptime_ticks() - coarse_start), rate = timing_freq_get();
  uint32_t fine = (uint32_t)timing_cycles_get(&fine_start, &fine_end);
  uint64_t counts = fine ? hil_widen(fine, coarse * rate / CONFIG_SYS_CLOCK_TICKS_PER_SEC) : 0;
  if (COUNTS_CYCLES && !IS_ENABLED(CONFIG_HIL_ON_QEMU)) return counts;
  return (counts * TICKS_PER_SECOND + rate / 2) / rate;
}

uint32_t hil_port_clock_hz(void) {
  return IS_ENABLED(CONFIG_HIL_ON_QEMU) ? 0 : (uint32_t)TICKS_PER_SECOND;
}

#if DT_NODE_EXISTS(DT_ALIAS(hil_marker))
#include <zephyr/drivers/gpio.h>

// The level is the pin's own, whatever the devicetree calls active.
bool hil_port_marker(bool is_high) {
  static const struct gpio_dt_spec pin = GPIO_DT_SPEC_GET(DT_ALIAS(hil_marker), gpios);
  static bool is_output;
  if (is_output) return gpio_pin_set_raw(pin.port, pin.pin, is_high) == 0;
  gpio_flags_t level = is_high ? GPIO_OUTPUT_HIGH : GPIO_OUTPUT_LOW;
  return is_output = gpio_is_ready_dt(&pin) && gpio_pin_configure_dt(&pin, level) == 0;
}
#endif

const char *hil_port_facts(void) {
  return "zephyr=" KERNEL_VERSION_STRING " zephyr_board=" CONFIG_BOARD_TARGET UNIT_FACT;
}

hil_stack hil_port_stack(void) { return stack; }

static void serve(void *first, void *second, void *third) {
  (void)first, (void)second, (void)third;
  hil_port_init();
  hil_serve(arena, sizeof arena);
}

K_THREAD_DEFINE(hil_thread, CONFIG_HIL_STACK_SIZE, serve, NULL, NULL, NULL,
                CONFIG_HIL_THREAD_PRIORITY, IS_ENABLED(CONFIG_FPU_SHARING) ? K_FP_REGS : 0, 0);
