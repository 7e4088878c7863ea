// An engine whose models share an image with others. It includes this file in place of
// hil/runtime.h, and runtime/pipeline then stands between it and the harness.
// HIL_SHARED_ARENA is defined only in such an image, as the number of the engine's models.
#pragma once

#include "hil/runtime.h"

#ifdef HIL_SHARED_ARENA

#ifdef __cplusplus
extern "C" {
#endif

// Makes the others act on this model. Models are set up in their order, all in the same arena.
void hil_engine_select(size_t model);

// These are as in hil/runtime.h. The use of the arena is that of all the models together.
bool hil_engine_init(uint8_t *arena, size_t capacity);
hil_arena_use hil_engine_arena_use(void);
size_t hil_engine_input_count(void);
hil_tensor hil_engine_input(size_t index);
size_t hil_engine_output_count(void);
hil_tensor hil_engine_output(size_t index);
void hil_engine_reset(void);
bool hil_engine_invoke(void);
bool hil_engine_profile(void);

#ifdef __cplusplus
}
#endif

#ifndef HIL_IS_PIPELINE
#define hil_runtime_init hil_engine_init
#define hil_runtime_arena_use hil_engine_arena_use
#define hil_runtime_input_count hil_engine_input_count
#define hil_runtime_input hil_engine_input
#define hil_runtime_output_count hil_engine_output_count
#define hil_runtime_output hil_engine_output
#define hil_runtime_reset hil_engine_reset
#define hil_runtime_invoke hil_engine_invoke
#define hil_runtime_profile hil_engine_profile
#endif

#endif
