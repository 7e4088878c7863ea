#include "costs.h"

#include "hil/runtime.h"
#include "meter.h"
#include "record.h"

typedef union {
  hil_cost cost;
  uint8_t bytes[HIL_COST_BYTES];
} stored_cost;

// How many stages are being measured, and where their costs go. With NULL they are sent at once.
static size_t stage_count;
static uint8_t *kept;

static uint64_t figure_at(const uint8_t *from, size_t figure) {
  stored_cost own;
  for (size_t at = 0; at < HIL_COST_BYTES; at++) own.bytes[at] = from[at];
  const uint64_t figures[] = {own.cost.ticks, own.cost.stack, own.cost.heap, own.cost.live};
  return figures[figure];
}

// A figure that repeats the one before it is left empty.
static void report_part(size_t count, size_t stride, const uint8_t *from) {
  static const char *const names[] = {"ticks", "stack", "heap", "live"};
  hil_record_begin("cost");
  for (size_t figure = 0; figure < sizeof names / sizeof *names; figure++) {
    uint64_t last = figure_at(from, figure);
    hil_record_number(names[figure], last);
    for (size_t at = 1; at < count; at++) {
      uint64_t value = figure_at(from + at * stride, figure);
      hil_record_another(value == last ? NULL : &value);
      last = value;
    }
  }
  hil_record_end();
}

static bool measure(bool (*work)(void), uint8_t *to) {
  stored_cost own;
  bool succeeded = hil_meter_cost(work, &own.cost);
  if (to) {
    for (size_t at = 0; at < HIL_COST_BYTES; at++) to[at] = own.bytes[at];
  } else {
    report_part(1, 0, own.bytes);
    hil_meter_distrust_paint();
  }
  return succeeded;
}

bool hil_stage_time(size_t stage, bool (*work)(void)) {
  if (stage < stage_count) return measure(work, kept ? kept + stage * HIL_COST_BYTES : NULL);
  uint64_t ticks;
  bool succeeded = hil_meter_time(work, &ticks);
  hil_stage_report(stage, 0, "ticks", ticks);
  return succeeded;
}

bool hil_costs_invoke(size_t parts, uint8_t *to) {
  if (parts < 2) return parts ? measure(hil_runtime_invoke, to) : hil_runtime_invoke();
  stage_count = parts;
  kept = to;
  bool succeeded = hil_runtime_time_stages();
  stage_count = 0;
  return succeeded;
}

void hil_costs_report(size_t parts, size_t count, const uint8_t *from) {
  for (size_t part = 0; part < parts; part++)
    report_part(count, parts * HIL_COST_BYTES, from + part * HIL_COST_BYTES);
}

bool hil_costs_measure(bool (*work)(void)) { return measure(work, NULL); }
