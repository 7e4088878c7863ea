// The models of an image as the pipeline runtime sees them. hil.engines.pipeline writes them.
#pragma once

#define HIL_IS_PIPELINE
#include "hil/engine.h"

// The offset of a tensor that is not in the buffers, but where the engine has it.
#define HIL_IN_ENGINE UINT32_MAX

// A tensor in the buffers. For a stage that repeats, it holds all the windows.
typedef struct {
  uint32_t offset, bytes;
  hil_element element;
} hil_slot;

typedef struct {
  uint32_t count;
  const hil_slot *slots;
} hil_slots;

// Bytes that follow a tensor, and that nothing may write. Buffer 0 is the chain's input, and
// buffer N the output of its Nth stage.
typedef struct {
  uint32_t offset, bytes, buffer, tensor;
} hil_guard;

typedef struct {
  // Calls a function on the window at these distances from the start of its input and its output.
  // It is NULL for a model of the engine.
  void (*call)(uint8_t *buffers, uint32_t input_shift, uint32_t output_shift);
  void (*init)(void), (*reset)(void);
  uint32_t model;
  uint32_t repeats, input_step, output_step;
  hil_slots inputs, outputs;
} hil_stage;

// What the host knows as one model. `sent` has its outputs, and then those of each earlier stage.
typedef struct {
  uint32_t stage_count;
  const hil_stage *stages;
  hil_slots sent;
  uint32_t guard_count;
  const hil_guard *guards;
} hil_chain;

typedef struct {
  uint32_t chain_count;
  const hil_chain *chains;
  // The chains share the buffers. `buffer_bytes` has their guards too.
  uint32_t buffer_bytes, tensor_bytes;
  // The arena that the engine needs, or 0 if only setting it up can tell.
  uint32_t engine_bytes;
  bool has_functions;
} hil_pipeline;

extern const hil_pipeline hil_model_pipeline;

// Returns the lowest address of the arena that the heap has not taken.
uint8_t *hil_heap_end(uint8_t *arena);
// Lets the heap grow up to this address.
void hil_heap_limit(uint8_t *limit);
