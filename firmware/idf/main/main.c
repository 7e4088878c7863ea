// The port for ESP-IDF: the harness in a task of its own, alone on the last core.
#include "board_config.h"
#include "console.h"
#include "esp_cpu.h"
#include "esp_heap_caps.h"
#include "esp_rom_sys.h"
#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "hil/harness.h"
#include "hil/port.h"
#include "sdkconfig.h"

#ifdef HIL_SHARED_ARENA
#include "heap_idf.h"
#else
#define hil_heap_arena_share(block_bytes) (block_bytes)
#define hil_heap_watch()
#define hil_heap_cycles 0
#endif

#if ARENA_IN_PSRAM
#define ARENA_MEMORY (MALLOC_CAP_SPIRAM | MALLOC_CAP_8BIT)
#define ARENA_NAME "psram"
#else
#define ARENA_MEMORY (MALLOC_CAP_INTERNAL | MALLOC_CAP_8BIT)
#define ARENA_NAME "internal"
#endif

// CONFIG_ESPTOOLPY_FLASHMODE says "dio" for the quad modes too, which the bootloader turns on
// later.
#if CONFIG_ESPTOOLPY_OCT_FLASH
#define FLASH_MODE "opi"
#elif CONFIG_ESPTOOLPY_FLASHMODE_QIO
#define FLASH_MODE "qio"
#elif CONFIG_ESPTOOLPY_FLASHMODE_QOUT
#define FLASH_MODE "qout"
#else
#define FLASH_MODE CONFIG_ESPTOOLPY_FLASHMODE
#endif

#define ARENA_ALIGNMENT 16
// FreeRTOS keeps a canary at the end of the stack, where the harness must not paint.
#define CANARY_WORDS 16
#define STACK_WORDS (STACK_BYTES / sizeof(uint32_t))

#define TEXT(value) #value
#define FACT(key, value) " " key "=" TEXT(value)

static uint32_t stack[STACK_WORDS] __attribute__((aligned(16)));
static uint32_t fine_start;
static int64_t coarse_start;

void hil_port_init(void) { esp32s3_start_console(); }

void hil_port_timer_start(void) {
  coarse_start = esp_timer_get_time();
  fine_start = esp_cpu_get_cycle_count() - hil_heap_cycles;
}

uint64_t hil_port_timer_stop(void) {
  uint32_t cycles = esp_cpu_get_cycle_count() - hil_heap_cycles - fine_start;
  uint64_t microseconds = (uint64_t)(esp_timer_get_time() - coarse_start);
  return hil_widen(cycles, microseconds * esp_rom_get_cpu_ticks_per_us());
}

uint32_t hil_port_clock_hz(void) { return esp_rom_get_cpu_ticks_per_us() * 1000000; }

const char *hil_port_facts(void) {
  // clang-format off
  return "arena=" ARENA_NAME " flash=" CONFIG_ESPTOOLPY_FLASHFREQ " flash_mode=" FLASH_MODE
#if CONFIG_IDF_TARGET_ESP32S3
      FACT("instruction_cache", CONFIG_ESP32S3_INSTRUCTION_CACHE_SIZE)
      FACT("instruction_cache_line", CONFIG_ESP32S3_INSTRUCTION_CACHE_LINE_SIZE)
      FACT("data_cache", CONFIG_ESP32S3_DATA_CACHE_SIZE)
      FACT("data_cache_line", CONFIG_ESP32S3_DATA_CACHE_LINE_SIZE)
#endif
      ;
  // clang-format on
}

hil_stack hil_port_stack(void) { return (hil_stack){stack + CANARY_WORDS, stack + STACK_WORDS}; }

// The arena comes from the largest block there is. If that is too small, setting the model up says
// so.
static void serve(void *unused) {
  (void)unused;
  size_t size = hil_heap_arena_share(heap_caps_get_largest_free_block(ARENA_MEMORY));
  uint8_t *block = heap_caps_malloc(size, ARENA_MEMORY);
  size_t skip = -(uintptr_t)block % ARENA_ALIGNMENT;
  hil_port_init();
  hil_heap_watch();
  hil_serve(block + skip, block ? size - skip : 0);
}

// Each core has a cycle counter of its own, so the task must stay on one.
void app_main(void) {
  static StaticTask_t task;
  xTaskCreateStaticPinnedToCore(serve, "hil", sizeof stack, NULL, tskIDLE_PRIORITY + 5,
                                (StackType_t *)stack, &task, portNUM_PROCESSORS - 1);
  // If this task ended, its stack would go back to the heap while that is being measured.
  vTaskSuspend(NULL);
}
