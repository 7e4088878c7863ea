// What a runtime gives the harness. The model is linked in.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { HIL_INTEGER, HIL_FLOAT32, HIL_BOOL, HIL_FLOAT64 } hil_element;

typedef struct {
  uint8_t *data;
  size_t bytes;
  hil_element element;
} hil_tensor;

typedef struct {
  size_t persistent;
  size_t scratch;
} hil_arena_use;

// Prepares the model in `arena`, which is aligned to 16 bytes. May be called again.
bool hil_runtime_init(uint8_t *arena, size_t capacity);
hil_arena_use hil_runtime_arena_use(void);

size_t hil_runtime_input_count(void);
hil_tensor hil_runtime_input(size_t index);
size_t hil_runtime_output_count(void);
hil_tensor hil_runtime_output(size_t index);

// Forgets what stateful layers remember.
void hil_runtime_reset(void);

// One inference. It may overwrite the inputs.
bool hil_runtime_invoke(void);

// One inference, with each layer between hil_layer_begin and hil_layer_stop, and then reported.
bool hil_runtime_profile(void);

// A runtime may leave the next seven out.

// Returns a tensor's form, as in "type=int8 shape=1x49x10 scale=0.5 zero_point=83", or "".
const char *hil_runtime_describe(bool is_output, size_t index);
// Returns the most heap that has been in use since the device started.
size_t hil_runtime_heap_used(void);
// Returns the heap that is in use now.
size_t hil_runtime_heap_live(void);
// Is called with false before calls whose time matters more than their heap, and with true after.
void hil_runtime_watch_heap(bool is_watched);
// Says whether the last inference kept to its own memory. It is not timed.
bool hil_runtime_check(void);
// Makes the other functions act on another of the image's models. At first that is model 0.
bool hil_runtime_select(size_t model);
// One inference, with each stage run through hil_stage_time.
bool hil_runtime_time_stages(void);

// Only a runtime that defines HIL_HAS_POOLS for the harness has this. The first two figures are
// parts of its use of the arena. The most temporary memory that it has used so far comes on top.
typedef struct {
  size_t planned, method, temporary;
} hil_pools;
hil_pools hil_runtime_pools(void);

// These are the harness's. `output` is the layer's first output, or NULL when out of reach.
// The three for layers do nothing in an inference that is timed as a whole.
void hil_layer_begin(void);
uint64_t hil_layer_stop(void);
void hil_layer_report(const char *op, uint64_t ticks, const uint8_t *output, size_t bytes);
bool hil_stage_time(size_t stage, bool (*work)(void));
void hil_stage_report(size_t stage, size_t tensor, const char *figure, uint64_t value);

#ifdef __cplusplus
}
#endif
