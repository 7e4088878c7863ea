// A port for ESP-IDF 5.3: the harness in a task of its own, on UART0.
#include "hil/port.h"

#include "driver/uart.h"
#include "esp_cpu.h"
#include "esp_rom_sys.h"
#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "hil/harness.h"

// FreeRTOS keeps a canary at the low end of a stack, which the harness must not paint over.
enum { STACK_WORDS = 2048, CANARY_WORDS = 16 };

static _Alignas(16) uint32_t stack[STACK_WORDS];
static _Alignas(16) uint8_t arena[30000];
static uint32_t fine_start;
static int64_t coarse_start;

void hil_port_init(void) { uart_driver_install(UART_NUM_0, 4096, 0, 0, NULL, 0); }

uint8_t hil_port_read(void) {
  uint8_t byte;
  uart_read_bytes(UART_NUM_0, &byte, 1, portMAX_DELAY);
  return byte;
}

void hil_port_write(uint8_t byte) { uart_write_bytes(UART_NUM_0, &byte, 1); }

uint32_t hil_port_clock_hz(void) { return esp_rom_get_cpu_ticks_per_us() * 1000000; }

void hil_port_timer_start(void) {
  coarse_start = esp_timer_get_time();
  fine_start = esp_cpu_get_cycle_count();
}

uint64_t hil_port_timer_stop(void) {
  uint32_t cycles = esp_cpu_get_cycle_count() - fine_start;
  uint64_t microseconds = (uint64_t)(esp_timer_get_time() - coarse_start);
  return hil_widen(cycles, microseconds * esp_rom_get_cpu_ticks_per_us());
}

const char *hil_port_facts(void) { return ""; }

hil_stack hil_port_stack(void) { return (hil_stack){stack + CANARY_WORDS, stack + STACK_WORDS}; }

static void serve(void *unused) {
  hil_port_init();
  hil_serve(arena, sizeof arena);
}

// Each core has a cycle counter of its own, so the task must stay on one.
void app_main(void) {
  static StaticTask_t task;
  xTaskCreateStaticPinnedToCore(serve, "hil", sizeof stack, NULL, 5, (void *)stack, &task, 1);
}
