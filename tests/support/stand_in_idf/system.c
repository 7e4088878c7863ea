// A system that starts in ESP-IDF's order, and whose heap keeps its figures as ESP-IDF's does.
#include <stdbool.h>
#include <stdlib.h>

#include "sdkconfig.h"

#define INTERNAL (MALLOC_CAP_8BIT | MALLOC_CAP_INTERNAL)

// Each region has a low-water mark of its own, and the first that has room serves a request.
static struct region {
  size_t size, used, most;
} regions[] = {{100000, 0, 0}, {200000, 0, 0}};

struct block {
  struct region *home;
  size_t size;
};

static void (*on_failure)(size_t, uint32_t, const char *);
static void (*task)(void *);
static bool is_suspended;

#define FOR_REGIONS(kind) \
  for (struct region *at = regions; !((kind) & ~INTERNAL) && at < regions + 2; at++)

size_t heap_caps_get_total_size(uint32_t kind) {
  size_t bytes = 0;
  FOR_REGIONS(kind) bytes += at->size;
  return bytes;
}

size_t heap_caps_get_free_size(uint32_t kind) {
  size_t bytes = 0;
  FOR_REGIONS(kind) bytes += at->size - at->used;
  return bytes;
}

size_t heap_caps_get_minimum_free_size(uint32_t kind) {
  size_t bytes = 0;
  FOR_REGIONS(kind) bytes += at->size - at->most;
  return bytes;
}

size_t heap_caps_get_largest_free_block(uint32_t kind) {
  size_t bytes = 0;
  FOR_REGIONS(kind) if (at->size - at->used > bytes) bytes = at->size - at->used;
  return bytes;
}

int heap_caps_monitor_local_minimum_free_size_start(void) {
  FOR_REGIONS(0) at->most = at->used;
  return ESP_OK;
}

int heap_caps_register_failed_alloc_callback(void (*callback)(size_t, uint32_t, const char *)) {
  on_failure = callback;
  return ESP_OK;
}

void *heap_caps_malloc(size_t size, uint32_t kind) {
  FOR_REGIONS(kind) {
    if (size > at->size - at->used) continue;
    at->used += size;
    if (at->used > at->most) at->most = at->used;
    struct block *block = malloc(sizeof *block + size);
    *block = (struct block){at, size};
    if (esp_heap_trace_alloc_hook) esp_heap_trace_alloc_hook(block + 1, size, kind);
    return block + 1;
  }
  if (on_failure) on_failure(size, kind, __func__);
  return NULL;
}

void heap_caps_free(void *data) {
  struct block *block = (struct block *)data - 1;
  block->home->used -= block->size;
  free(block);
}

int64_t esp_timer_get_time(void) { return 0; }
uint32_t esp_cpu_get_cycle_count(void) { return 0; }
int esp_cpu_get_core_id(void) { return 0; }
uint32_t esp_rom_get_cpu_ticks_per_us(void) { return 0; }
void xTaskCreateStaticPinnedToCore(void (*run)(void *), ...) { task = run; }
void vTaskSuspend(void *handle) { is_suspended = !handle; }

void app_main(void);
__attribute__((weak)) int secondary_stage(void) { return ESP_OK; }

static void *main_stack;

// The main task is on another core, so it may end at any time after the harness's task starts.
void let_main_task_end(void) {
  if (!is_suspended) heap_caps_free(main_stack);
}

int main(void) {
  secondary_stage();
  main_stack = heap_caps_malloc(4000, INTERNAL);
  // Start-up gives back some of what it takes.
  heap_caps_free(heap_caps_malloc(500, INTERNAL));
  app_main();
  task(NULL);
}
