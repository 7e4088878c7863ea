#include "arithmetic.h"

// The sum of a row's exponentials is held in Q12.19.
#define SUM_INTEGER_BITS 12
#define Q2_ONE (1 << 29)
#define Q2_48_OVER_17 1515870810
#define Q2_32_OVER_17 1010580540

// 1 / (1 + x) in Q0.31 for x in [0, 1), by three Newton-Raphson steps in Q2.29.
HIL_INLINE int32_t reciprocal_of_one_plus(int32_t x) {
  int32_t half = (int32_t)(((uint32_t)x + (1u << 31)) >> 1);
  int32_t estimate = Q2_48_OVER_17 + high_product(half, -Q2_32_OVER_17);
  for (int step = 0; step < 3; step++) {
    estimate += 4 * high_product(estimate, Q2_ONE - high_product(half, estimate));
  }
  return estimate >= 1 << 30 ? INT32_MAX : 2 * estimate;
}

int32_t hil_reciprocal_of_one_plus(int32_t x) { return reciprocal_of_one_plus(x); }

void hil_softmax(const void *parameters, uint8_t *arena) {
  const hil_normalise *softmax = parameters;
  const int8_t *input = hil_at(arena, softmax->input);
  void *output = hil_at(arena, softmax->output);
  hil_integer type = softmax->output_bits == 8 ? HIL_INT8 : HIL_INT16;
  int32_t half_range = 1 << (softmax->output_bits - 1);
  for (int32_t row = 0; row < softmax->rows; row++, input += softmax->depth) {
    int32_t max = INT8_MIN;
    for (int32_t at = 0; at < softmax->depth; at++) max = input[at] > max ? input[at] : max;
    uint32_t sum = 0;
    for (int32_t at = 0; at < softmax->depth; at++) {
      sum += (uint32_t)rounded_shift(softmax->exponentials[max - input[at]], SUM_INTEGER_BITS);
    }
    int32_t headroom = __builtin_clz(sum);
    int32_t reciprocal = reciprocal_of_one_plus((int32_t)((sum << headroom) - (1u << 31)));
    int32_t bits = SUM_INTEGER_BITS - headroom + 31 - softmax->output_bits;
    for (int32_t at = 0; at < softmax->depth; at++) {
      int32_t share = high_product(reciprocal, softmax->exponentials[max - input[at]]);
      int32_t value = (bits > 31 ? 0 : rounded_shift(share, bits)) - half_range;
      store(output, type, row * softmax->depth + at, clamp(value, -half_range, half_range - 1));
    }
  }
}
