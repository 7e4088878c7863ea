// All that hil's port uses of ESP-IDF. The other headers only include this one.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CONFIG_ESPTOOLPY_FLASHFREQ "80m"
#define CONFIG_ESPTOOLPY_FLASHMODE "dio"
#define CONFIG_ESPTOOLPY_FLASHMODE_QIO 1
#define CONFIG_ESP32S3_DATA_CACHE_LINE_SIZE 64

#define ESP_IDF_VERSION_VAL(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#ifndef STAND_IN_MINOR
#define STAND_IN_MINOR 1
#endif
#define ESP_IDF_VERSION ESP_IDF_VERSION_VAL(5, STAND_IN_MINOR, 0)

// The stand-in runs one such function before the constructors, and one after them.
#if STAND_IN_MINOR >= 3
#define ESP_SYSTEM_INIT_FN(name, stage, cores, priority) STAGE_##stage
#define STAGE_CORE __attribute__((constructor(101))) static int core_stage(void)
#define STAGE_SECONDARY int secondary_stage(void)
int heap_caps_monitor_local_minimum_free_size_start(void);
#else
#define ESP_SYSTEM_INIT_FN(name, cores, priority) int secondary_stage(void)
#endif

// The stand-in's constructors run on the host's stack.
#define SOC_ROM_STACK_START 0x4000L
#define SOC_ROM_STACK_SIZE 0x2000

enum { ESP_OK };
enum { MALLOC_CAP_8BIT = 1, MALLOC_CAP_INTERNAL = 2, MALLOC_CAP_SPIRAM = 4 };
enum { tskIDLE_PRIORITY, portNUM_PROCESSORS = 2 };
typedef int StaticTask_t;
typedef uint8_t StackType_t;

int64_t esp_timer_get_time(void);
uint32_t esp_cpu_get_cycle_count(void);
int esp_cpu_get_core_id(void);
uint32_t esp_rom_get_cpu_ticks_per_us(void);
size_t heap_caps_get_total_size(uint32_t kind);
size_t heap_caps_get_free_size(uint32_t kind);
size_t heap_caps_get_minimum_free_size(uint32_t kind);
size_t heap_caps_get_largest_free_block(uint32_t kind);
void *heap_caps_malloc(size_t size, uint32_t kind);
void heap_caps_free(void *block);
__attribute__((weak)) void esp_heap_trace_alloc_hook(void *block, size_t size, uint32_t kind);
int heap_caps_register_failed_alloc_callback(void (*callback)(size_t, uint32_t, const char *));
void xTaskCreateStaticPinnedToCore(void (*run)(void *), ...);
void vTaskSuspend(void *task);
