// Under ESP-IDF the heap is the system's, and lies apart from the arena. The functions' part of it
// is what their constructors take, and all that is taken once the harness runs.
// ESP-IDF's low-water mark adds up those of its regions, which need not come at the same time. So
// the peak is looked for after each allocation, and the stopwatch leaves that work out.
#include "heap_idf.h"

#include "esp_cpu.h"
#include "esp_heap_caps.h"
#include "esp_idf_version.h"
#include "hil/harness.h"
#include "pipeline.h"

// Every region has all of no capabilities.
#define ANY_MEMORY 0
// The port aligns the arena's start, and the runtime its end.
#define ALIGNMENT_BYTES 32

static const hil_pipeline *const image = &hil_model_pipeline;
static size_t free_at_start, constructors_kept, peak, mark_when_last_watched;
static bool is_watched, is_serving, is_full;
static int timed_core;
volatile uint32_t hil_heap_cycles;

static void stop_if_full(void) {
  if (!is_full || !is_serving) return;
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

static size_t in_use_at(size_t free_bytes) {
  size_t available = free_at_start + constructors_kept;
  return free_bytes < available ? available - free_bytes : 0;
}

static void raise_peak(size_t bytes) {
  if (bytes > peak) peak = bytes;
}

size_t hil_runtime_heap_live(void) {
  return image->has_functions ? in_use_at(heap_caps_get_free_size(ANY_MEMORY)) : 0;
}

size_t hil_runtime_heap_used(void) { return peak; }

void esp_heap_trace_alloc_hook(void *block, size_t bytes, uint32_t kind) {
  (void)block, (void)bytes, (void)kind;
  uint32_t start = esp_cpu_get_cycle_count();
  if (is_watched) raise_peak(hil_runtime_heap_live());
  if (esp_cpu_get_core_id() == timed_core) hil_heap_cycles += esp_cpu_get_cycle_count() - start;
}

// A profile and a meter would see the watching. Their calls repeat one that was watched, so they
// seldom lower ESP-IDF's mark. If one does, that mark stands in, as it is never too small.
void hil_runtime_watch_heap(bool is_wanted) {
  if (!image->has_functions || is_wanted == is_watched) return;
  size_t mark = heap_caps_get_minimum_free_size(ANY_MEMORY);
  if (is_wanted && mark < mark_when_last_watched) raise_peak(in_use_at(mark));
  mark_when_last_watched = mark;
  is_watched = is_wanted;
}

static void start_watching(void) {
  free_at_start = heap_caps_get_free_size(ANY_MEMORY);
  timed_core = esp_cpu_get_core_id();
  is_watched = image->has_functions;
}

void hil_heap_before_constructors(void) {
  heap_caps_register_failed_alloc_callback(note_failure);
  start_watching();
}

void hil_heap_after_constructors(void) {
  is_watched = false;
  constructors_kept = hil_runtime_heap_live();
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
  start_watching();
  is_serving = true;
  stop_if_full();
}

uint8_t *hil_heap_end(uint8_t *arena) { return arena; }

void hil_heap_limit(uint8_t *limit) { (void)limit; }
