// Measures the constructors, which ESP-IDF runs on the ROM's stack before FreeRTOS starts.
#include "esp_idf_version.h"
#include "esp_private/startup_internal.h"
#include "heap_idf.h"
#include "hil/harness.h"
#include "hil/port.h"
#include "pipeline.h"
#include "soc/soc.h"

#define FIRST_CORE 1
#define PAINT 0x5AC3A53Cu
// Room below the painter's frame address for its own variables and register spills.
#define PAINT_MARGIN_WORDS 24
#define STACK_HIGH ((uint32_t *)SOC_ROM_STACK_START)
#define STACK_LOW ((uint32_t *)(SOC_ROM_STACK_START - SOC_ROM_STACK_SIZE))

// Where the constructors' frames begin, or NULL if that is on another stack.
static uint32_t *first_frame;

static void start_measuring(void) {
  if (!hil_model_pipeline.has_functions) return;
  hil_heap_before_constructors();
  uint32_t *frame = __builtin_frame_address(0);
  if (frame > STACK_LOW && frame < STACK_HIGH) {
    first_frame = frame;
    for (volatile uint32_t *word = STACK_LOW; word < frame - PAINT_MARGIN_WORDS;) *word++ = PAINT;
  }
  hil_port_timer_start();
}

// A stack that has no paint left has overflowed, which the host knows by a depth of all ones.
static size_t stack_used(void) {
  if (!first_frame) return 0;
  const volatile uint32_t *word = STACK_LOW;
  while (word < first_frame && *word == PAINT) word++;
  return word == STACK_LOW ? SIZE_MAX : (size_t)(first_frame - word) * sizeof *word;
}

// The constructors run between ESP-IDF's core stage and its secondary one, whose own steps have
// priorities from 100.
#if ESP_IDF_VERSION >= ESP_IDF_VERSION_VAL(5, 3, 0)
ESP_SYSTEM_INIT_FN(before_constructors, CORE, FIRST_CORE, 999) {
  start_measuring();
  return ESP_OK;
}

ESP_SYSTEM_INIT_FN(after_constructors, SECONDARY, FIRST_CORE, 1) {
#else
// On Xtensa a priority holds only within its file, and the file that is linked last runs first.
__attribute__((constructor(101))) static void before_constructors(void) { start_measuring(); }

ESP_SYSTEM_INIT_FN(after_constructors, FIRST_CORE, 1) {
#endif
  if (!hil_model_pipeline.has_functions) return ESP_OK;
  uint64_t counts = hil_port_timer_stop();
  hil_report_early_work(counts, stack_used());
  hil_heap_after_constructors();
  return ESP_OK;
}
