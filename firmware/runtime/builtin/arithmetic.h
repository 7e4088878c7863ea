// Integer arithmetic that rounds as TFLM's reference kernels do.
#pragma once

#include "kernels.h"

#define HIL_INLINE static inline __attribute__((always_inline))

// The product of two Q0.31 numbers, with halves rounded up. At most one may be INT32_MIN.
HIL_INLINE int32_t high_product(int32_t a, int32_t b) {
  return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

// x / 2^bits, with halves rounded away from zero.
HIL_INLINE int32_t rounded_shift(int32_t x, int32_t bits) {
  int32_t mask = (int32_t)((1u << bits) - 1);
  return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0));
}

HIL_INLINE int32_t rescale(int32_t x, hil_scale scale) {
  if (scale.shift > 0) return high_product((int32_t)((uint32_t)x << scale.shift), scale.multiplier);
  return rounded_shift(high_product(x, scale.multiplier), -scale.shift);
}

HIL_INLINE int32_t clamp(int32_t x, int32_t min, int32_t max) {
  return x < min ? min : x > max ? max : x;
}

HIL_INLINE int32_t requantize(int32_t x, hil_scale scale, const hil_range *range) {
  return clamp(rescale(x, scale) + range->zero_point, range->min, range->max);
}

// One output of a filter, from the sum of its products.
HIL_INLINE int8_t filter_output(int32_t sum, const hil_filter *filter, int32_t channel,
                                const hil_range *range) {
  hil_scale scale = filter->scales[channel * filter->scale_step];
  return (int8_t)requantize(sum + filter->biases[channel], scale, range);
}

HIL_INLINE int32_t dot(const int8_t *input, int32_t zero_point, const int8_t *weights,
                       int32_t count) {
  int32_t sum = 0;
  for (const int8_t *end = input + count; input != end;)
    sum += (*input++ - zero_point) * *weights++;
  return sum;
}

HIL_INLINE int32_t load(const void *data, hil_integer type, int32_t index) {
  if (type == HIL_INT8) return ((const int8_t *)data)[index];
  if (type == HIL_UINT8) return ((const uint8_t *)data)[index];
  if (type == HIL_INT16) return ((const int16_t *)data)[index];
  return ((const int32_t *)data)[index];
}

HIL_INLINE void store(void *data, hil_integer type, int32_t index, int32_t value) {
  if (type == HIL_INT32) {
    ((int32_t *)data)[index] = value;
  } else if (type == HIL_INT16) {
    ((int16_t *)data)[index] = (int16_t)value;
  } else {
    ((uint8_t *)data)[index] = (uint8_t)value;
  }
}

// For a sum of 64 bits, the multiplier is rounded to 16 so that their product fits.
static inline int32_t rescale_wide(int64_t x, hil_scale scale) {
  int32_t multiplier = clamp(((scale.multiplier >> 15) + 1) >> 1, 0, INT16_MAX);
  return (int32_t)(((x * multiplier >> (14 - scale.shift)) + 1) >> 1);
}

// The softmax's reciprocal, for other kernels.
int32_t hil_reciprocal_of_one_plus(int32_t x);

// A NaN passes through.
HIL_INLINE float bound(float x, hil_bounds bounds) {
  return x < bounds.min ? bounds.min : x > bounds.max ? bounds.max : x;
}

static inline float float_dot(float sum, const float *a, const float *b, int32_t count) {
  for (int32_t at = 0; at < count; at++) sum += a[at] * b[at];
  return sum;
}
