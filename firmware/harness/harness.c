// The commands. Each returns NULL, or the cause of its failure.
#include "hil/harness.h"

#include "command.h"
#include "costs.h"
#include "crc.h"
#include "hil/port.h"
#include "hil/runtime.h"
#include "inputs.h"
#include "meter.h"
#include "record.h"

static uint8_t *arena;
static size_t arena_capacity, arena_offered;
static bool ready;
// The part of the arena that `reserve` has taken from the runtime, for batches.
static uint8_t *spare;
static size_t spare_bytes;
// The recording that the model's state comes from, how many of its inputs the model has had, and
// the checksum of the last batch's outputs.
static uint32_t heard_sample, heard_steps, kept_crc;
static uint32_t spin_count;
// The most stack that was in use before hil_serve, and while the runtime was last set up.
static size_t early_stack, init_stack;
// What the stopwatch counted for the work before hil_serve.
static uint64_t early_counts;

__attribute__((weak)) const char *hil_runtime_describe(bool is_output, size_t index) {
  (void)is_output, (void)index;
  return "";
}
__attribute__((weak)) size_t hil_runtime_heap_used(void) { return 0; }
__attribute__((weak)) size_t hil_runtime_heap_live(void) { return hil_runtime_heap_used(); }
__attribute__((weak)) void hil_runtime_watch_heap(bool is_watched) { (void)is_watched; }
__attribute__((weak)) bool hil_runtime_check(void) { return true; }
__attribute__((weak)) bool hil_runtime_select(size_t model) { return model == 0; }
__attribute__((weak)) bool hil_runtime_time_stages(void) { return hil_runtime_invoke(); }
__attribute__((weak)) bool hil_port_marker(bool is_high) {
  (void)is_high;
  return false;
}

void hil_before_serving(void (*work)(void)) {
  hil_meter_paint_stack();
  hil_port_timer_start();
  work();
  early_counts = hil_port_timer_stop();
  early_stack = hil_meter_stack_used();
}

void hil_report_early_work(uint64_t counts, size_t stack_bytes) {
  early_counts = counts;
  early_stack = stack_bytes;
}

// Returns the cause of an inference's failure, or NULL.
static const char *outcome(bool succeeded) {
  return !hil_runtime_check() ? "overrun" : succeeded ? NULL : "invoke_failed";
}

static void say(const char *kind) {
  hil_record_begin(kind);
  hil_record_end();
}

static void repeat(const hil_command *command, const char *key) {
  const char *value = hil_command_text(command, key);
  if (value) hil_record_text(key, value);
}

static const char *hello(const hil_command *command) {
  hil_meter_set_step(hil_command_number(command, "step", 1));
  hil_record_begin("hello");
  hil_record_text("build", hil_build_id);
  hil_record_text("board", hil_board_name);
  hil_record_text("runtime", hil_runtime_name);
  repeat(command, "nonce");
  repeat(command, "unit");
  hil_record_number("clock_hz", hil_port_clock_hz());
  hil_record_fields(hil_port_facts());
  hil_record_end();
  return NULL;
}

static bool count_down(void) {
  for (volatile uint32_t left = spin_count; left; left--) continue;
  return true;
}

// Busy work for the host to hold against its own clock.
static const char *spin(const hil_command *command) {
  uint64_t ticks;
  spin_count = hil_command_number(command, "count", 0);
  hil_meter_time(count_down, &ticks);
  hil_record_begin("spin");
  hil_record_number("ticks", ticks);
  hil_record_end();
  return NULL;
}

// Reads whole words, because some instruction memories allow nothing else.
static const char *memory(const hil_command *command) {
  uintptr_t address = hil_command_number(command, "address", 0);
  uint32_t crc = 0;
  for (uint32_t left = hil_command_number(command, "words", 0); left; left--, address += 4) {
    uint32_t word = *(const volatile uint32_t *)address;
    crc = hil_crc(crc, (const uint8_t *)&word, sizeof word);
  }
  hil_record_begin("memory");
  hil_record_number("crc", crc);
  hil_record_end();
  return NULL;
}

// Sends back the data of this command, which waits in the arena while no model is set up there.
static const char *echo(const hil_command *command) {
  size_t bytes = hil_command_number(command, "bytes", 0);
  if (ready) return "set_up_already";
  hil_record_begin("echo");
  hil_record_base64("data", arena, bytes < arena_capacity ? bytes : arena_capacity);
  hil_record_end();
  return NULL;
}

static bool set_up_runtime(void) { return hil_runtime_init(arena, arena_offered); }

static bool reset_runtime(void) {
  hil_runtime_reset();
  return true;
}

static void report_tensors(bool are_outputs) {
  static const char *const elements[] = {"integer", "float32", "bool", "float64"};
  size_t count = are_outputs ? hil_runtime_output_count() : hil_runtime_input_count();
  for (size_t index = 0; index < count; index++) {
    hil_tensor tensor = are_outputs ? hil_runtime_output(index) : hil_runtime_input(index);
    hil_record_begin(are_outputs ? "output" : "input");
    hil_record_number("index", index);
    hil_record_number("bytes", tensor.bytes);
    hil_record_hex("address", (uint32_t)(uintptr_t)tensor.data);
    hil_record_text("element", elements[tensor.element <= HIL_FLOAT64 ? tensor.element : 0]);
    hil_record_fields(hil_runtime_describe(are_outputs, index));
    hil_record_end();
  }
}

static const char *init(const hil_command *command) {
  uint64_t ticks, overhead = hil_meter_calibrate();
  spare = NULL;
  arena_offered = hil_command_number(command, "arena", arena_capacity);
  if (arena_offered > arena_capacity) arena_offered = arena_capacity;
  hil_meter_paint_stack();
  ready = hil_meter_time(set_up_runtime, &ticks);
  init_stack = hil_meter_stack_used();
  if (!ready) {
    hil_record_begin("arena");
    hil_record_number("capacity", arena_offered);
    hil_record_end();
    return "init_failed";
  }

  hil_record_begin("init");
  hil_record_number("ticks", ticks);
  hil_record_number("timer_cost", overhead);
  hil_record_number("early", hil_meter_ticks(early_counts));
  hil_record_end();

  hil_arena_use use = hil_runtime_arena_use();
  hil_record_begin("arena");
  hil_record_number("used", use.persistent + use.scratch);
  hil_record_number("persistent", use.persistent);
  hil_record_number("scratch", use.scratch);
  hil_record_number("capacity", arena_offered);
  hil_record_end();

  // With this the host can tell an image's own variables from what is only set aside.
  hil_stack stack = hil_port_stack();
  hil_record_begin("place");
  hil_record_hex("arena", (uint32_t)(uintptr_t)arena);
  hil_record_hex("stack", (uint32_t)(uintptr_t)stack.low);
  hil_record_hex("stack_end", (uint32_t)(uintptr_t)stack.high);
  hil_record_end();

  report_tensors(false);
  report_tensors(true);
  hil_costs_measure(reset_runtime);
  return NULL;
}

static const char *select_model(const hil_command *command) {
  if (!ready || spare) return "not_ready";
  if (!hil_runtime_select(hil_command_number(command, "model", 0))) return "no_such_model";
  report_tensors(false);
  return NULL;
}

// Makes the inputs from the command's seed, or checks the ones that the host has put in place.
static const char *prepare(const hil_command *command) {
  if (!ready) return "not_ready";
  if (hil_command_text(command, "seed")) {
    uint32_t seed = hil_command_number(command, "seed", 0);
    // Code that remembers its last input gets another one first.
    if (hil_command_number(command, "vary", 0)) {
      hil_inputs_seed(seed + 1);
      hil_runtime_reset();
      if (!hil_runtime_invoke()) return "invoke_failed";
    }
    hil_inputs_seed(seed);
  } else if (hil_inputs_crc() != hil_command_number(command, "crc", 0)) {
    return "damaged_input";
  }
  if (!hil_command_number(command, "keep_state", 0)) hil_runtime_reset();
  return NULL;
}

static const char *run(const hil_command *command) {
  uint32_t warmup = hil_command_number(command, "warmup", 0);
  uint32_t count = hil_command_number(command, "count", 1);
  size_t stack_used = 0;
  for (uint32_t index = 0; index < warmup + count; index++) {
    const char *failure = prepare(command);
    if (failure) return failure;
    uint64_t ticks;
    hil_runtime_watch_heap(index < warmup || hil_command_is(command, "repeat"));
    hil_meter_paint_stack();
    bool succeeded = hil_meter_time(hil_runtime_invoke, &ticks);
    size_t used = hil_meter_stack_used();
    hil_runtime_watch_heap(true);
    if ((failure = outcome(succeeded))) return failure;
    if (used > stack_used) stack_used = used;
    hil_record_begin(index < warmup ? "warmup" : "run");
    hil_record_number("ticks", ticks);
    hil_record_end();
  }
  hil_stack stack = hil_port_stack();
  hil_record_begin("stack");
  hil_record_number("used", stack_used);
  hil_record_number("set_up", init_stack > early_stack ? init_stack : early_stack);
  hil_record_number("harness", hil_meter_own_stack());
  hil_record_number("capacity", (size_t)(stack.high - stack.low) * sizeof *stack.low);
  hil_record_end();
  if (hil_runtime_heap_used()) {
    hil_record_begin("heap");
    hil_record_number("used", hil_runtime_heap_used());
    hil_record_number("live", hil_runtime_heap_live());
    hil_record_end();
  }
#ifdef HIL_HAS_POOLS
  hil_pools pools = hil_runtime_pools();
  hil_record_begin("arena");
  hil_record_number("planned", pools.planned);
  hil_record_number("method", pools.method);
  hil_record_number("temporary", pools.temporary);
  hil_record_end();
#endif
  return NULL;
}

static struct {
  uint32_t count, pulse, seed, renews, refills, varies;
} wanted;

// With `pulse`, the pin rests high and falls for so many rounds of the busy loop at each end.
static void mark_edge(bool is_start) {
  hil_port_marker(is_start && !wanted.pulse);
  if (!wanted.pulse) return;
  spin_count = wanted.pulse;
  count_down();
  hil_port_marker(true);
}

static bool run_window(void) {
  uint32_t left = wanted.count;
  mark_edge(true);
  while (hil_runtime_invoke() && --left) {
    if (wanted.refills) hil_inputs_seed(wanted.seed + (wanted.varies & (wanted.count - left)));
    if (wanted.renews) hil_runtime_reset();
  }
  mark_edge(false);
  return !left;
}

// Runs inferences between two edges of the marker pin. With no count it sets the pin at rest, and
// learns whether an inference writes over its inputs.
// A window that is asked for again is not run again, which would show the meter two more edges.
static const char *window(const hil_command *command) {
  static bool spoils_inputs;
  static uint32_t last_id;
  static uint64_t ticks;
  const char *failure = prepare(command);
  if (failure) return failure;
  wanted.pulse = hil_command_number(command, "pulse", 0);
  if (!hil_port_marker(wanted.pulse)) return "no_marker";
  if (!(wanted.count = hil_command_number(command, "count", 0))) {
    uint32_t crc = hil_inputs_crc();
    failure = outcome(hil_runtime_invoke());
    spoils_inputs = hil_inputs_crc() != crc;
    return failure;
  }
  uint32_t id = hil_command_number(command, "id", 0);
  if (!id || id != last_id) {
    // Meanwhile the UART sends what it still holds.
    spin_count = hil_command_number(command, "settle", 0);
    count_down();
    wanted.seed = hil_command_number(command, "seed", 0);
    wanted.renews = hil_command_number(command, "renew", 0);
    wanted.varies = hil_command_number(command, "vary", 0);
    wanted.refills = wanted.renews && (spoils_inputs || wanted.varies);
    hil_runtime_watch_heap(false);
    failure = outcome(hil_meter_time(run_window, &ticks));
    hil_runtime_watch_heap(true);
    if (failure) return failure;
    last_id = id;
  }
  hil_record_begin("window");
  hil_record_number("ticks", ticks);
  hil_record_end();
  return NULL;
}

static const char *layers(const hil_command *command) {
  const char *failure = prepare(command);
  if (failure) return failure;
  hil_meter_first_layer(hil_command_number(command, "show", UINT32_MAX));
  failure = outcome(hil_runtime_profile());
  hil_meter_last_layer();
  return failure;
}

static const char *stages(const hil_command *command) {
  const char *failure = NULL;
  for (uint32_t left = hil_command_number(command, "count", 1); left && !failure; left--) {
    if (!(failure = prepare(command))) failure = outcome(hil_runtime_time_stages());
  }
  return failure;
}

static void report_output(size_t index, const uint8_t *data, size_t bytes) {
  hil_record_begin("output");
  hil_record_number("index", index);
  hil_record_base64("data", data, bytes);
  hil_record_end();
}

static const char *infer(const hil_command *command) {
  const char *failure = prepare(command);
  size_t parts = hil_command_number(command, "parts", 0);
  if (failure || (failure = outcome(hil_costs_invoke(parts, NULL)))) return failure;
  if (hil_command_number(command, "quiet", 0)) return NULL;
  for (size_t index = 0; index < hil_runtime_output_count(); index++) {
    hil_tensor output = hil_runtime_output(index);
    report_output(index, output.data, output.bytes);
  }
  return NULL;
}

// Sets the runtime up again in less of the arena, and warms it up as `run` has done before.
// With no bytes it gives the whole arena back.
static const char *reserve(const hil_command *command) {
  if (!ready) return "not_ready";
  spare_bytes = hil_command_number(command, "bytes", 0);
  if (spare_bytes > arena_capacity) return "too_large";
  arena_offered = (arena_capacity - spare_bytes) & ~(size_t)15;
  ready = set_up_runtime();
  if (!ready) return "init_failed";
  hil_inputs_seed(0);
  hil_runtime_reset();
  if (!hil_costs_measure(hil_runtime_invoke)) return "invoke_failed";
  spare = spare_bytes ? arena + arena_offered : NULL;
  heard_steps = 0;
  hil_record_begin("spare");
  hil_record_hex("address", (uint32_t)(uintptr_t)spare);
  hil_record_end();
  return NULL;
}

// Runs the inputs at the start of the spare memory, and keeps each one's first output, then each
// one's second, and so on. Their costs go to `costs`.
static const char *run_batch(size_t count, size_t in, uint8_t *outputs, bool keep_state,
                             size_t parts, uint8_t *costs) {
  for (size_t sample = 0; sample < count; sample++) {
    for (size_t at = 0; at < in; at++) hil_inputs_store(at, spare[sample * in + at]);
    if (!keep_state) hil_runtime_reset();
    const char *failure = outcome(hil_costs_invoke(parts, costs + sample * parts * HIL_COST_BYTES));
    if (failure) return failure;
    uint8_t *kept = outputs;
    for (size_t index = 0; index < hil_runtime_output_count(); index++) {
      hil_tensor output = hil_runtime_output(index);
      for (size_t at = 0; at < output.bytes; at++)
        kept[sample * output.bytes + at] = output.data[at];
      kept += count * output.bytes;
    }
    // A sign of life, so that the host's timeout is still that of one inference.
    hil_port_write('.');
  }
  return NULL;
}

// A batch of a recording that is asked for again is not run again, which would spoil the state.
static const char *batch(const hil_command *command) {
  if (!spare) return "not_ready";
  size_t count = hil_command_number(command, "count", 1);
  size_t parts = hil_command_number(command, "parts", 0), in = 0, out = parts * HIL_COST_BYTES;
  for (size_t index = 0; index < hil_runtime_input_count(); index++)
    in += hil_runtime_input(index).bytes;
  for (size_t index = 0; index < hil_runtime_output_count(); index++)
    out += hil_runtime_output(index).bytes;
  if ((uint64_t)count * (in + out) > spare_bytes) return "too_large";
  if (hil_crc(0, spare, count * in) != hil_command_number(command, "crc", 0))
    return "damaged_input";

  uint8_t *kept = spare + spare_bytes - count * out;
  uint8_t *costs = spare + spare_bytes - count * parts * HIL_COST_BYTES;
  bool keep_state = hil_command_number(command, "keep_state", 0);
  uint32_t sample = hil_command_number(command, "sample", 0);
  uint32_t step = hil_command_number(command, "step", 0);
  if (!keep_state || !step || (sample == heard_sample && step == heard_steps)) {
    if (keep_state && !step) hil_runtime_reset();
    const char *failure = run_batch(count, in, kept, keep_state, parts, costs);
    if (failure) return failure;
    heard_sample = sample;
    heard_steps = step + count;
    kept_crc = hil_crc(0, kept, count * out);
  } else if (sample != heard_sample || step + count != heard_steps ||
             hil_crc(0, kept, count * out) != kept_crc) {
    return "state_lost";
  }

  for (size_t index = 0; index < hil_runtime_output_count(); index++) {
    size_t bytes = count * hil_runtime_output(index).bytes;
    report_output(index, kept, bytes);
    kept += bytes;
  }
  hil_costs_report(parts, count, costs);
  return NULL;
}

static const char *dispatch(const hil_command *command) {
  if (hil_command_is(command, "hello")) return hello(command);
  if (hil_command_is(command, "spin")) return spin(command);
  if (hil_command_is(command, "memory")) return memory(command);
  if (hil_command_is(command, "echo")) return echo(command);
  if (hil_command_is(command, "init")) return init(command);
  if (hil_command_is(command, "run") || hil_command_is(command, "repeat")) return run(command);
  if (hil_command_is(command, "window")) return window(command);
  if (hil_command_is(command, "layers")) return layers(command);
  if (hil_command_is(command, "stages")) return stages(command);
  if (hil_command_is(command, "select")) return select_model(command);
  if (hil_command_is(command, "infer")) return infer(command);
  if (hil_command_is(command, "reserve")) return reserve(command);
  if (hil_command_is(command, "batch")) return batch(command);
  return "unknown_command";
}

static void store_input(uint32_t offset, uint8_t byte) {
  if (spare) {
    if (offset < spare_bytes) spare[offset] = byte;
  } else if (ready) {
    hil_inputs_store(offset, byte);
  } else if (offset < arena_capacity) {
    arena[offset] = byte;
  }
}

void hil_serve(uint8_t *start, size_t capacity) {
  static hil_command command;
  arena = start;
  arena_capacity = capacity;
  say("boot");
  for (;;) {
    hil_prompt();
    if (!hil_command_read(&command, store_input)) {
      hil_reply_to(0);
      say("damaged");
      continue;
    }
    hil_reply_to(command.exchange);
    hil_record_begin("begin");
    hil_record_text("verb", command.verb);
    repeat(&command, "sample");
    if (hil_command_is(&command, "batch")) {
      repeat(&command, "count");
      repeat(&command, "step");
    }
    hil_record_end();

    hil_meter_distrust_paint();
    const char *failure = dispatch(&command);
    hil_record_begin(failure ? "error" : "done");
    if (failure) hil_record_text("cause", failure);
    hil_record_end();
  }
}

void hil_report_fault(const char *kind, uint32_t pc, uint32_t caller, uint32_t status,
                      uint32_t address) {
  // Twice, because it cannot be asked for again and the first may follow half a line.
  for (int copy = 0; copy < 2; copy++) {
    hil_record_begin("fault");
    hil_record_text("kind", kind);
    hil_record_hex("pc", pc);
    hil_record_hex("caller", caller);
    hil_record_hex("status", status);
    hil_record_hex("address", address);
    hil_record_end();
  }
}
