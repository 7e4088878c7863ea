// The ESP32-S3 with no SDK. It keeps the clock that the ROM leaves, and measures it.
// ESP32-S3 Technical Reference Manual, chapter 13. A chip with the same peripherals replaces
// esp_registers.h and esp_cycles.h.
#include "hil/port.h"

#include "bare_metal.h"
#include "console.h"
#include "esp_cycles.h"
#include "esp_registers.h"
#include "systimer.h"

#define WDT_KEY 0x50D83AA1u
#define RTC_SWD_CONF_AUTO_FEED (1u << 31)
#define RTC_SWD_KEY 0x8F1D312Au
#define TIMG_WDTCONFIG0(group) REG32(0x6001F048 + (group) * 0x1000)
#define TIMG_WDTWPROTECT(group) REG32(0x6001F064 + (group) * 0x1000)

#define CLOCK_WINDOW_US 50000u

static uint32_t core_mhz, fine_start;
static uint64_t coarse_start;

// The ROM leaves them running when it boots from flash.
static void stop_watchdogs(void) {
  RTC_WDTWPROTECT = WDT_KEY;
  RTC_WDTCONFIG0 = 0;
  RTC_WDTWPROTECT = 0;
  RTC_SWD_WPROTECT = RTC_SWD_KEY;
  RTC_SWD_CONF |= RTC_SWD_CONF_AUTO_FEED;
  RTC_SWD_WPROTECT = 0;
  for (uint32_t group = 0; group < 2; group++) {
    TIMG_WDTWPROTECT(group) = WDT_KEY;
    TIMG_WDTCONFIG0(group) = 0;
    TIMG_WDTCONFIG0(group) = TIMG_WDTCONFIG0_UPDATE;
    TIMG_WDTWPROTECT(group) = 0;
  }
}

static uint32_t measure_core_mhz(void) {
  uint64_t begin = esp32s3_microseconds(), now;
  uint32_t start = esp_cycles();
  do now = esp32s3_microseconds();
  while (now - begin < CLOCK_WINDOW_US);
  uint32_t cycles = esp_cycles() - start, elapsed = (uint32_t)(now - begin);
  return (cycles + elapsed / 2) / elapsed;
}

void hil_port_init(void) {
  stop_watchdogs();
  core_mhz = measure_core_mhz();
  esp32s3_start_console();
}

void hil_port_timer_start(void) {
  coarse_start = esp32s3_microseconds();
  fine_start = esp_cycles();
}

uint64_t hil_port_timer_stop(void) {
  uint32_t cycles = esp_cycles() - fine_start;
  return hil_widen(cycles, (esp32s3_microseconds() - coarse_start) * core_mhz);
}

uint32_t hil_port_clock_hz(void) { return core_mhz * 1000000; }

const char *hil_port_facts(void) { return "clock=rom caches=none arena=internal"; }
