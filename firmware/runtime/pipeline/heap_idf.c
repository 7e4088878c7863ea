// Under ESP-IDF the heap is the system's, and lies apart from the arena. The functions' part of it
// is what their constructors take, and all that is taken once the harness runs.
// ESP-IDF keeps a low-water mark for each region of memory, and adds those up. Each figure here is
// therefore the free bytes at its start less that sum, which can be too large but never too small.
#include "heap_idf.h"

#include "esp_heap_caps.h"
#include "esp_idf_version.h"
#include "esp_private/startup_internal.h"
#include "hil/harness.h"
#include "pipeline.h"

// Every region has all of no capabilities.
#define ANY_MEMORY 0
#define FIRST_CORE 1
// The port aligns the arena's start, and the runtime its end.
#define ALIGNMENT_BYTES 32

static const hil_pipeline *const image = &hil_model_pipeline;
static size_t free_at_start, constructors_peak, constructors_kept;
static bool is_watching, is_full;

static void stop_if_full(void) {
  if (!is_full || !is_watching) return;
  hil_report_fault("out_of_heap", 0, 0, 0, 0);
  for (;;) continue;
}

// A full heap ends the run, because code that gets NULL may go on and give a wrong figure. Code may
// still ask for a kind of memory that the board lacks, such as PSRAM, and make do with another.
static void note_failure(size_t bytes, uint32_t kind, const char *function) {
  (void)bytes, (void)function;
  if (heap_caps_get_total_size(kind)) is_full = true;
  stop_if_full();
}

static size_t fall_to(size_t free_bytes) {
  return free_bytes < free_at_start ? free_at_start - free_bytes : 0;
}

// 101 is the first priority that a program may use.
__attribute__((constructor(101))) static void before_constructors(void) {
  free_at_start = heap_caps_get_free_size(ANY_MEMORY);
  if (image->has_functions) heap_caps_register_failed_alloc_callback(note_failure);
}

// ESP-IDF's secondary stage follows the constructors, and its own steps have priorities from 100.
#if ESP_IDF_VERSION >= ESP_IDF_VERSION_VAL(5, 3, 0)
ESP_SYSTEM_INIT_FN(after_constructors, SECONDARY, FIRST_CORE, 1) {
#else
ESP_SYSTEM_INIT_FN(after_constructors, FIRST_CORE, 1) {
#endif
  constructors_peak = fall_to(heap_caps_get_minimum_free_size(ANY_MEMORY));
  constructors_kept = fall_to(heap_caps_get_free_size(ANY_MEMORY));
  return ESP_OK;
}

size_t hil_heap_arena_share(size_t block_bytes) {
  if (!image->has_functions) return block_bytes;
  // Only setting this engine up can tell what it needs.
  if (HIL_SHARED_ARENA && !image->engine_bytes) return block_bytes - block_bytes / 4;
  size_t needed = image->buffer_bytes + image->engine_bytes + ALIGNMENT_BYTES;
  // A quarter of what is left goes to the harness, for batches of samples.
  return needed < block_bytes ? needed + (block_bytes - needed) / 4 : block_bytes;
}

void hil_heap_watch(void) {
#if ESP_IDF_VERSION >= ESP_IDF_VERSION_VAL(5, 3, 0)
  // This resets the marks, so that what start-up took and gave back does not count.
  if (image->has_functions) heap_caps_monitor_local_minimum_free_size_start();
#endif
  free_at_start = heap_caps_get_free_size(ANY_MEMORY);
  is_watching = true;
  stop_if_full();
}

uint8_t *hil_heap_end(uint8_t *arena) { return arena; }

void hil_heap_limit(uint8_t *limit) { (void)limit; }

size_t hil_runtime_heap_used(void) {
  if (!image->has_functions) return 0;
  size_t peak = constructors_kept + fall_to(heap_caps_get_minimum_free_size(ANY_MEMORY));
  return peak > constructors_peak ? peak : constructors_peak;
}
