// A model as the builtin runtime sees it. hil.engines.builtin writes one as constant data.
#pragma once

#include "hil/runtime.h"

// Where a tensor is: `offset` bytes into `constant`, or into the arena when that is NULL.
typedef struct {
  const void *constant;
  uint32_t offset;
} hil_ref;

static inline void *hil_at(uint8_t *arena, hil_ref ref) {
  return (ref.constant ? (uint8_t *)ref.constant : arena) + ref.offset;
}

typedef struct {
  hil_ref at;
  uint32_t bytes;
  hil_element element;
} hil_buffer;

typedef struct {
  const char *op;
  void (*kernel)(const void *parameters, uint8_t *arena);
  const void *parameters;
  hil_buffer output;
} hil_layer;

// A tensor that lasts between inferences, and the byte that fills it at a reset.
typedef struct {
  hil_ref at;
  uint32_t bytes;
  int8_t fill;
} hil_state;

typedef struct {
  uint32_t persistent_bytes, scratch_bytes;
  uint32_t layer_count, input_count, output_count, state_count;
  const hil_layer *layers;
  const hil_buffer *inputs, *outputs;
  const hil_state *states;
} hil_plan;

extern const hil_plan hil_model_plan;
