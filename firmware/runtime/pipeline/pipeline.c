// Runs chains of stages, each of which is a function or a model of the image's engine.
// From its start, the arena holds the heap, free space, the engine's part and the buffers.
#include "pipeline.h"

#include "hil/mark.h"

#define ALIGNMENT 16
#define PAINT 0xA5
// An engine needs more while it sets up. It gets this much, beyond twice what it then uses.
#define SET_UP_BYTES 16384

static const hil_pipeline *const image = &hil_model_pipeline;
static const hil_chain *chain;
static uint8_t *buffers;
static bool is_profiling;
static const char *marked;
static const hil_stage *timed_stage;

static void fill(uint32_t offset, uint32_t bytes, uint8_t value) {
  for (uint32_t at = 0; at < bytes; at++) buffers[offset + at] = value;
}

static void fill_outputs(const hil_stage *stage, uint8_t value) {
  const hil_slot *slots = stage->outputs.slots;
  for (uint32_t at = 0; at < stage->outputs.count; at++)
    fill(slots[at].offset, slots[at].bytes, value);
}

static size_t aligned_down(size_t bytes) { return bytes - bytes % ALIGNMENT; }

static bool set_up_models(uint8_t *end, size_t bytes) {
  for (size_t model = 0; HIL_SHARED_ARENA && model != HIL_SHARED_ARENA; model++) {
    hil_engine_select(model);
    if (!hil_engine_init(end - bytes, bytes)) return false;
  }
  return true;
}

// Sets the engine up below the buffers, in no more than it needs if the heap may want the rest.
static bool set_up_engine(size_t room) {
  size_t bytes = image->engine_bytes || !HIL_SHARED_ARENA ? image->engine_bytes : room;
  if (bytes > room) return false;
  if (HIL_SHARED_ARENA && !image->engine_bytes && image->has_functions) {
    if (!set_up_models(buffers, room)) return false;
    hil_arena_use use = hil_engine_arena_use();
    size_t used = use.persistent + use.scratch, half = (room - used) / 2;
    bytes = aligned_down(used + (half < used + SET_UP_BYTES ? half : used + SET_UP_BYTES));
  }
  hil_heap_limit(buffers - bytes);
  return set_up_models(buffers, bytes);
}

// A function's own `init` runs only once, because a second call would take its heap again.
static void set_up_functions(void) {
  static bool is_done;
  for (size_t index = 0; !is_done && index < image->chain_count; index++) {
    const hil_chain *own = &image->chains[index];
    for (size_t at = 0; at < own->stage_count; at++)
      if (own->stages[at].init) own->stages[at].init();
  }
  is_done = true;
}

bool hil_runtime_init(uint8_t *arena, size_t capacity) {
  size_t heap = aligned_down((size_t)(hil_heap_end(arena) - arena) + ALIGNMENT - 1);
  if (heap + image->buffer_bytes > capacity) return false;
  size_t room = aligned_down(capacity - heap - image->buffer_bytes);
  buffers = arena + heap + room;
  if (!set_up_engine(room)) return false;
  set_up_functions();
  return hil_runtime_select(0);
}

bool hil_runtime_select(size_t model) {
  if (model >= image->chain_count) return false;
  chain = &image->chains[model];
  fill(0, image->buffer_bytes, 0);
  for (size_t at = 0; at < chain->guard_count; at++)
    fill(chain->guards[at].offset, chain->guards[at].bytes, PAINT);
  return true;
}

bool hil_runtime_check(void) {
  for (size_t at = 0; at < chain->guard_count; at++) {
    const hil_guard *guard = &chain->guards[at];
    uint32_t bytes = guard->bytes;
    while (bytes && buffers[guard->offset + bytes - 1] == PAINT) bytes--;
    if (bytes) {
      hil_stage_report(guard->buffer, guard->tensor, "overrun", bytes);
      return false;
    }
  }
  return true;
}

hil_arena_use hil_runtime_arena_use(void) {
  hil_arena_use use = {0, 0};
  if (HIL_SHARED_ARENA) use = hil_engine_arena_use();
  use.scratch += image->tensor_bytes;
  return use;
}

static hil_tensor view(const hil_slot *slot) {
  return (hil_tensor){buffers + slot->offset, slot->bytes, slot->element};
}

size_t hil_runtime_input_count(void) { return chain->stages->inputs.count; }

hil_tensor hil_runtime_input(size_t index) {
  const hil_slot *slot = &chain->stages->inputs.slots[index];
  if (!HIL_SHARED_ARENA || slot->offset != HIL_IN_ENGINE) return view(slot);
  hil_engine_select(chain->stages->model);
  return hil_engine_input(index);
}

size_t hil_runtime_output_count(void) { return chain->sent.count; }

hil_tensor hil_runtime_output(size_t index) {
  const hil_slot *slot = &chain->sent.slots[index];
  if (!HIL_SHARED_ARENA || slot->offset != HIL_IN_ENGINE) return view(slot);
  hil_engine_select(chain->stages[chain->stage_count - 1].model);
  return hil_engine_output(index);
}

void hil_runtime_reset(void) {
  for (size_t at = 0; at < chain->stage_count; at++) {
    const hil_stage *stage = &chain->stages[at];
    if (stage->call) {
      fill_outputs(stage, 0);
      if (stage->reset) stage->reset();
    } else if (HIL_SHARED_ARENA) {
      hil_engine_select(stage->model);
      hil_engine_reset();
    }
  }
}

void hil_mark(const char *name) {
  if (!is_profiling) return;
  if (marked) hil_layer_report(marked, hil_layer_stop(), NULL, 0);
  marked = name;
  if (name) hil_layer_begin();
}

// The models share their scratch memory, so each one's tensors are copied in and out.
static bool run_model(const hil_stage *stage, uint32_t input_shift, uint32_t output_shift) {
  hil_engine_select(stage->model);
  for (size_t at = 0; at < stage->inputs.count; at++) {
    uint32_t offset = stage->inputs.slots[at].offset;
    if (offset == HIL_IN_ENGINE) break;
    hil_tensor input = hil_engine_input(at);
    __builtin_memcpy(input.data, buffers + offset + input_shift, input.bytes);
  }
  if (!(is_profiling ? hil_engine_profile() : hil_engine_invoke())) return false;
  for (size_t at = 0; at < stage->outputs.count; at++) {
    uint32_t offset = stage->outputs.slots[at].offset;
    if (offset == HIL_IN_ENGINE) break;
    hil_tensor output = hil_engine_output(at);
    __builtin_memcpy(buffers + offset + output_shift, output.data, output.bytes);
  }
  return true;
}

static inline bool run_stage(const hil_stage *stage) {
  for (uint32_t window = 0; window < stage->repeats; window++) {
    uint32_t input_shift = window * stage->input_step, output_shift = window * stage->output_step;
    if (stage->call) {
      stage->call(buffers, input_shift, output_shift);
      if (marked) hil_mark(NULL);
    } else if (!HIL_SHARED_ARENA || !run_model(stage, input_shift, output_shift)) {
      return false;
    }
  }
  return true;
}

bool hil_runtime_invoke(void) {
  for (size_t at = 0; at < chain->stage_count; at++)
    if (!run_stage(&chain->stages[at])) return false;
  return true;
}

static bool run_timed_stage(void) { return run_stage(timed_stage); }

bool hil_runtime_time_stages(void) {
  for (size_t at = 0; at < chain->stage_count; at++) {
    timed_stage = &chain->stages[at];
    if (!hil_stage_time(at, run_timed_stage)) return false;
  }
  return true;
}

// Runs a function again on painted outputs, and reports how many of their last bytes keep the
// paint.
static void report_unwritten(size_t index) {
  const hil_stage *stage = &chain->stages[index];
  fill_outputs(stage, PAINT);
  run_stage(stage);
  for (size_t at = 0; at < stage->outputs.count; at++) {
    hil_tensor output = view(&stage->outputs.slots[at]);
    size_t written = output.bytes;
    while (written && output.data[written - 1] == PAINT) written--;
    if (written < output.bytes) hil_stage_report(index, at, "unwritten", output.bytes - written);
  }
}

bool hil_runtime_profile(void) {
  bool succeeded = is_profiling = true;
  for (size_t at = 0; succeeded && at < chain->stage_count; at++) {
    hil_stage_report(at, 0, "begins", 0);
    succeeded = run_stage(&chain->stages[at]);
  }
  is_profiling = false;
  hil_stage_report(chain->stage_count, 0, "begins", 0);
  // From the last stage back, so that each still has its own input.
  for (size_t at = chain->stage_count; succeeded && at--;)
    if (chain->stages[at].call) report_unwritten(at);
  return succeeded;
}
