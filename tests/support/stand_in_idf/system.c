#include "sdkconfig.h"

int64_t esp_timer_get_time(void) { return 0; }
uint32_t esp_cpu_get_cycle_count(void) { return 0; }
uint32_t esp_rom_get_cpu_ticks_per_us(void) { return 0; }
size_t heap_caps_get_largest_free_block(int kind) { return 0; }
void *heap_caps_malloc(size_t size, int kind) { return NULL; }
void xTaskCreateStaticPinnedToCore(void (*run)(void *), ...) {}

void app_main(void);
int main(void) { app_main(); }
