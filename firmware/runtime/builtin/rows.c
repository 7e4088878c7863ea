// Operators that normalise each row, other than the int8 softmax.
#include "arithmetic.h"

// Reads between the 513 values of a table that spans the range of an int16.
static int32_t interpolate(const int16_t *table, int32_t x) {
  x = clamp(x, INT16_MIN, INT16_MAX) - INT16_MIN;
  const int16_t *near = table + x / 128;
  return near[0] + (((near[1] - near[0]) * (x % 128) + 64) >> 7);
}

void hil_softmax_int16(const void *parameters, uint8_t *arena) {
  const hil_rows *rows = parameters;
  const int16_t *input = hil_at(arena, rows->input);
  int16_t *output = hil_at(arena, rows->output);
  for (int32_t row = 0; row < rows->rows; row++, input += rows->depth, output += rows->depth) {
    int32_t max = INT16_MIN, sum = 0;
    for (int32_t at = 0; at < rows->depth; at++) max = input[at] > max ? input[at] : max;
    for (int32_t at = 0; at < rows->depth; at++) {
      int32_t below = rescale(input[at] - max, rows->scale);
      sum += output[at] = (int16_t)interpolate(rows->exponentials, below + INT16_MAX);
    }
    // The sum is brought between 1 and 2 in Q16, and the table is centred on 1.5.
    int32_t bits = 31 - __builtin_clz((uint32_t)sum);
    int32_t normal = ((sum << (30 - bits) >> 13) + 1) >> 1;
    int32_t reciprocal = interpolate(rows->reciprocals, normal - (3 << 15));
    for (int32_t at = 0; at < rows->depth; at++) {
      int32_t share = ((output[at] * reciprocal >> (bits - 1)) + 1) >> 1;
      output[at] = (int16_t)clamp(share, 0, INT16_MAX);
    }
  }
}

HIL_INLINE void softmax(const hil_rows *rows, uint8_t *arena, bool is_logarithm) {
  const float *input = hil_at(arena, rows->input);
  float *output = hil_at(arena, rows->output);
  for (int32_t row = 0; row < rows->rows; row++, input += rows->depth, output += rows->depth) {
    float max = input[0], sum = 0;
    for (int32_t at = 1; at < rows->depth; at++) max = input[at] > max ? input[at] : max;
    for (int32_t at = 0; at < rows->depth; at++) {
      sum += output[at] = hil_float_exp((input[at] - max) * rows->beta);
    }
    if (is_logarithm) sum = hil_float_log(sum);
    for (int32_t at = 0; at < rows->depth; at++) {
      output[at] = is_logarithm ? input[at] - max - sum : output[at] / sum;
    }
  }
}

void hil_softmax_float(const void *parameters, uint8_t *arena) {
  softmax(parameters, arena, false);
}

void hil_log_softmax_float(const void *parameters, uint8_t *arena) {
  softmax(parameters, arena, true);
}

void hil_l2_normalization_float(const void *parameters, uint8_t *arena) {
  const hil_rows *rows = parameters;
  const float *input = hil_at(arena, rows->input);
  float *output = hil_at(arena, rows->output);
  for (int32_t row = 0; row < rows->rows; row++, input += rows->depth, output += rows->depth) {
    float norm = hil_float_maximum(1e-6f, hil_float_sqrt(float_dot(0, input, input, rows->depth)));
    for (int32_t at = 0; at < rows->depth; at++) output[at] = input[at] / norm;
  }
}
