// All that hil's port uses of ESP-IDF. The other headers only include this one.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CONFIG_ESPTOOLPY_FLASHFREQ "80m"
#define CONFIG_ESPTOOLPY_FLASHMODE "dio"
#define CONFIG_ESPTOOLPY_FLASHMODE_QIO 1
#define CONFIG_ESP32S3_DATA_CACHE_LINE_SIZE 64

enum { MALLOC_CAP_8BIT, MALLOC_CAP_INTERNAL, MALLOC_CAP_SPIRAM };
enum { tskIDLE_PRIORITY, portNUM_PROCESSORS = 2 };
typedef int StaticTask_t;
typedef uint8_t StackType_t;

int64_t esp_timer_get_time(void);
uint32_t esp_cpu_get_cycle_count(void);
uint32_t esp_rom_get_cpu_ticks_per_us(void);
size_t heap_caps_get_largest_free_block(int kind);
void *heap_caps_malloc(size_t size, int kind);
void xTaskCreateStaticPinnedToCore(void (*run)(void *), ...);
