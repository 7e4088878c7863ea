// Under ESP-IDF the heap is the system's, and lies apart from the arena.
#include "esp_heap_caps.h"
#include "pipeline.h"

static size_t free_at_first;

uint8_t *hil_heap_end(uint8_t *arena) {
  if (!free_at_first) free_at_first = heap_caps_get_minimum_free_size(MALLOC_CAP_8BIT);
  return arena;
}

void hil_heap_limit(uint8_t *limit) { (void)limit; }

size_t hil_runtime_heap_used(void) {
  return free_at_first - heap_caps_get_minimum_free_size(MALLOC_CAP_8BIT);
}
