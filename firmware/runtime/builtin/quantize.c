#include "arithmetic.h"

// Beyond every 16-bit output, and small enough for a float to hold halves exactly.
#define SATURATED 131072.0f

// Rounds halves away from zero.
static int32_t round_float(float x) {
  if (!(x > -SATURATED)) return -(int32_t)SATURATED;
  if (x > SATURATED) return (int32_t)SATURATED;
  int32_t whole = (int32_t)x;
  float rest = x - (float)whole;
  return whole + (rest >= 0.5f) - (rest <= -0.5f);
}

void hil_quantize(const void *parameters, uint8_t *arena) {
  const hil_convert *convert = parameters;
  const float *input = hil_at(arena, convert->input);
  void *output = hil_at(arena, convert->output);
  for (int32_t at = 0; at < convert->count; at++) {
    int32_t value = round_float(input[at] / convert->step) + convert->range.zero_point;
    store(output, convert->output_type, at, clamp(value, convert->range.min, convert->range.max));
  }
}

void hil_requantize(const void *parameters, uint8_t *arena) {
  const hil_convert *convert = parameters;
  const void *input = hil_at(arena, convert->input);
  void *output = hil_at(arena, convert->output);
  for (int32_t at = 0; at < convert->count; at++) {
    int32_t value = load(input, convert->input_type, at) - convert->input_zero_point;
    store(output, convert->output_type, at, requantize(value, convert->scale, &convert->range));
  }
}

// TFLM multiplies in double and narrows. That product is exact, so a float multiply rounds alike.
void hil_dequantize(const void *parameters, uint8_t *arena) {
  const hil_convert *convert = parameters;
  const void *input = hil_at(arena, convert->input);
  float *output = hil_at(arena, convert->output);
  for (int32_t at = 0; at < convert->count; at++) {
    int32_t value = load(input, convert->input_type, at) - convert->input_zero_point;
    output[at] = convert->step * (float)value;
  }
}

void hil_cast(const void *parameters, uint8_t *arena) {
  const hil_convert *cast = parameters;
  const void *input = hil_at(arena, cast->input);
  void *output = hil_at(arena, cast->output);
  for (int32_t at = 0; at < cast->count; at++) {
    store(output, cast->output_type, at, load(input, cast->input_type, at));
  }
}

// C leaves a float that does not fit undefined. This gives what the reference does on x86.
void hil_truncate(const void *parameters, uint8_t *arena) {
  const hil_convert *cast = parameters;
  const float *input = hil_at(arena, cast->input);
  void *output = hil_at(arena, cast->output);
  for (int32_t at = 0; at < cast->count; at++) {
    bool fits = input[at] > -0x1p31f && input[at] < 0x1p31f;
    store(output, cast->output_type, at, fits ? (int32_t)input[at] : INT32_MIN);
  }
}
