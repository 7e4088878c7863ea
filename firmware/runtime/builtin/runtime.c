// Runs the plan.
#include "hil/engine.h"
#include "plan.h"

#ifdef HIL_SHARED_ARENA
extern const hil_plan *const hil_model_plans[];
static const hil_plan *plan;
void hil_engine_select(size_t model) { plan = hil_model_plans[model]; }
#else
static const hil_plan *const plan = &hil_model_plan;
#endif
static uint8_t *arena;

static hil_tensor tensor(const hil_buffer *buffer) {
  return (hil_tensor){hil_at(arena, buffer->at), buffer->bytes, buffer->element};
}

bool hil_runtime_init(uint8_t *memory, size_t capacity) {
  if (capacity < plan->persistent_bytes + plan->scratch_bytes) return false;
  arena = memory;
  hil_runtime_reset();
  return true;
}

hil_arena_use hil_runtime_arena_use(void) {
  return (hil_arena_use){plan->persistent_bytes, plan->scratch_bytes};
}

size_t hil_runtime_input_count(void) { return plan->input_count; }

hil_tensor hil_runtime_input(size_t index) { return tensor(&plan->inputs[index]); }

size_t hil_runtime_output_count(void) { return plan->output_count; }

hil_tensor hil_runtime_output(size_t index) { return tensor(&plan->outputs[index]); }

void hil_runtime_reset(void) {
  for (uint32_t index = 0; index < plan->state_count; index++) {
    const hil_state *state = &plan->states[index];
    int8_t *bytes = hil_at(arena, state->at);
    for (uint32_t at = 0; at < state->bytes; at++) bytes[at] = state->fill;
  }
}

bool hil_runtime_invoke(void) {
  for (uint32_t index = 0; index < plan->layer_count; index++) {
    const hil_layer *layer = &plan->layers[index];
    layer->kernel(layer->parameters, arena);
  }
  return true;
}

bool hil_runtime_profile(void) {
  for (uint32_t index = 0; index < plan->layer_count; index++) {
    const hil_layer *layer = &plan->layers[index];
    hil_tensor output = tensor(&layer->output);
    hil_layer_begin();
    layer->kernel(layer->parameters, arena);
    hil_layer_report(layer->op, hil_layer_stop(), output.data, output.bytes);
  }
  return true;
}
