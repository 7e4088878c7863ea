#include "meter.h"

#include "crc.h"
#include "hil/port.h"
#include "hil/runtime.h"
#include "record.h"

#define CALIBRATION_ROUNDS 8
#define PAINT 0x5AC3A53Cu
// Room below the painter's frame address for its own variables and register spills.
#define PAINT_MARGIN_WORDS 24
// Asking the runtime for its heap may write so far below the stack of the work that was measured.
#define HEAP_QUERY_WORDS 96

static uint64_t overhead;
static uint32_t layer_index, shown_layer, step = 1;
static bool is_profiling;
// So many words at the far end of the stack are known to hold the paint.
static size_t painted_words;

void hil_meter_set_step(uint32_t counts) { step = counts ? counts : 1; }

uint64_t hil_meter_ticks(uint64_t counts) {
  uint64_t ticks = (counts + step / 2) / step;
  return ticks > overhead ? ticks - overhead : 0;
}

__attribute__((noinline)) bool hil_meter_time(bool (*work)(void), uint64_t *ticks) {
  hil_port_timer_start();
  bool result = work();
  *ticks = hil_meter_ticks(hil_port_timer_stop());
  return result;
}

static bool nothing(void) { return true; }

uint64_t hil_meter_calibrate(void) {
  // Volatile, or the compiler would time a copy of hil_meter_time with the call removed.
  bool (*volatile empty)(void) = nothing;
  uint64_t least = UINT64_MAX, ticks;
  overhead = 0;
  for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
    hil_meter_time(empty, &ticks);
    if (ticks < least) least = ticks;
  }
  return overhead = least;
}

void hil_meter_first_layer(uint32_t shown) {
  layer_index = 0;
  shown_layer = shown;
  is_profiling = true;
}

void hil_meter_last_layer(void) { is_profiling = false; }

void hil_layer_begin(void) {
  if (is_profiling) hil_port_timer_start();
}

uint64_t hil_layer_stop(void) { return is_profiling ? hil_meter_ticks(hil_port_timer_stop()) : 0; }

void hil_layer_report(const char *op, uint64_t ticks, const uint8_t *output, size_t bytes) {
  if (!is_profiling) return;
  hil_record_begin("layer");
  hil_record_number("index", layer_index);
  hil_record_text("op", op);
  hil_record_number("ticks", ticks);
  if (output) hil_record_number("crc", hil_crc(0, output, bytes));
  if (output && layer_index == shown_layer) hil_record_base64("data", output, bytes);
  hil_record_end();
  layer_index++;
}

void hil_stage_report(size_t stage, size_t tensor, const char *figure, uint64_t value) {
  hil_record_begin("stage");
  hil_record_number("index", stage);
  hil_record_number("tensor", tensor);
  hil_record_text("figure", figure);
  hil_record_number("value", value);
  hil_record_number("layers", layer_index);
  hil_record_end();
}

__attribute__((noinline)) void hil_meter_paint_stack(void) {
  volatile uint32_t *word = hil_port_stack().low + painted_words;
  uint32_t *end = (uint32_t *)__builtin_frame_address(0) - PAINT_MARGIN_WORDS;
  while (word < end) *word++ = PAINT;
}

// This runs after every sample, so it takes eight words at a time.
size_t hil_meter_stack_used(void) {
  hil_stack stack = hil_port_stack();
  const volatile uint32_t *word = stack.low;
  while (stack.high - word >= 8 && word[0] == PAINT && word[1] == PAINT && word[2] == PAINT &&
         word[3] == PAINT && word[4] == PAINT && word[5] == PAINT && word[6] == PAINT &&
         word[7] == PAINT)
    word += 8;
  while (word < stack.high && *word == PAINT) word++;
  return (size_t)(stack.high - word) * sizeof *word;
}

void hil_meter_distrust_paint(void) { painted_words = 0; }

__attribute__((noinline)) bool hil_meter_cost(bool (*work)(void), hil_cost *cost) {
  hil_stack stack = hil_port_stack();
  hil_meter_paint_stack();
  bool succeeded = hil_meter_time(work, &cost->ticks);
  size_t used = hil_meter_stack_used(), own = hil_meter_own_stack();
  size_t unused_words = (size_t)(stack.high - stack.low) - used / sizeof *stack.low;
  painted_words = unused_words > HEAP_QUERY_WORDS ? unused_words - HEAP_QUERY_WORDS : 0;
  cost->stack = !unused_words ? UINT32_MAX : used > own ? (uint32_t)(used - own) : 0;
  cost->heap = (uint32_t)hil_runtime_heap_used();
  cost->live = (uint32_t)hil_runtime_heap_live();
  return succeeded;
}

// Its frame lies where hil_meter_time's does.
__attribute__((noinline)) size_t hil_meter_own_stack(void) {
  return (size_t)((uint8_t *)hil_port_stack().high - (uint8_t *)__builtin_frame_address(0));
}
