// A network of two dense layers, written by hand, behind the functions of hil/runtime.h.
#include "hil/runtime.h"

enum { READINGS = 8, HIDDEN = 2, CLASSES = 3 };

static const int8_t slopes[HIDDEN][READINGS] = {
    {-7, -5, -3, -1, 1, 3, 5, 7},
    {7, 5, 3, 1, -1, -3, -5, -7},
};
static const int8_t votes[CLASSES][HIDDEN] = {{-1, -1}, {1, 0}, {0, 1}};
static const int16_t biases[CLASSES] = {400, 0, 0};

static struct {
  int8_t readings[READINGS];
  int16_t hidden[HIDDEN];
  int16_t scores[CLASSES];
} *tensors;

static void find_slopes(void) {
  for (int unit = 0; unit < HIDDEN; unit++) {
    int sum = 0;
    for (int at = 0; at < READINGS; at++) sum += slopes[unit][at] * tensors->readings[at];
    tensors->hidden[unit] = (int16_t)(sum > 0 ? sum : 0);
  }
}

static void vote(void) {
  for (int unit = 0; unit < CLASSES; unit++) {
    int sum = biases[unit];
    for (int at = 0; at < HIDDEN; at++) sum += votes[unit][at] * tensors->hidden[at];
    tensors->scores[unit] = (int16_t)sum;
  }
}

bool hil_runtime_init(uint8_t *arena, size_t capacity) {
  tensors = (void *)arena;
  return capacity >= sizeof *tensors;
}

hil_arena_use hil_runtime_arena_use(void) { return (hil_arena_use){0, sizeof *tensors}; }

size_t hil_runtime_input_count(void) { return 1; }
size_t hil_runtime_output_count(void) { return 1; }

hil_tensor hil_runtime_input(size_t index) {
  (void)index;
  return (hil_tensor){(uint8_t *)tensors->readings, sizeof tensors->readings, HIL_INTEGER};
}

hil_tensor hil_runtime_output(size_t index) {
  (void)index;
  return (hil_tensor){(uint8_t *)tensors->scores, sizeof tensors->scores, HIL_INTEGER};
}

const char *hil_runtime_describe(bool is_output, size_t index) {
  (void)index;
  return is_output ? "type=int16 shape=3" : "type=int8 shape=8";
}

void hil_runtime_reset(void) {}

static void run_layer(const char *name, void (*layer)(void)) {
  hil_layer_begin();
  layer();
  hil_layer_report(name, hil_layer_stop(), NULL, 0);
}

bool hil_runtime_invoke(void) {
  find_slopes();
  vote();
  return true;
}

bool hil_runtime_profile(void) {
  run_layer("slopes", find_slopes);
  run_layer("votes", vote);
  return true;
}
