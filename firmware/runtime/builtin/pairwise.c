// Functions of two tensors that broadcast. The plan names the function, so only it is linked.
#include "indexing.h"

void hil_pairwise_integer(const void *parameters, uint8_t *arena) {
  const hil_pairs *pairs = parameters;
  const hil_binary *binary = &pairs->binary;
  const void *left = hil_at(arena, binary->inputs[0]), *right = hil_at(arena, binary->inputs[1]);
  void *output = hil_at(arena, binary->output);
  const int32_t *step = binary->walk.loops[0].step;
  hil_cursor cursor = {0};
  int32_t at = 0;
  do {
    for (int32_t i = 0; i < binary->walk.loops[0].size; i++) {
      int32_t a = load(left, pairs->types[0], cursor.offset[0] + i * step[0]);
      int32_t b = load(right, pairs->types[1], cursor.offset[1] + i * step[1]);
      int32_t value =
          pairs->function(pairs, a - binary->zero_points[0], b - binary->zero_points[1]);
      value = clamp(value + binary->range.zero_point, binary->range.min, binary->range.max);
      store(output, pairs->output_type, at++, value);
    }
  } while (next_run(&binary->walk, &cursor));
}

// Brings an input to the scale that both share.
static int32_t shared(const hil_pairs *pairs, int side, int32_t x) {
  return rescale(x * pairs->headroom, pairs->binary.input_scales[side]);
}

// TFLM lets sums and products of 32 bits wrap.
static int32_t wrapped(int64_t x) { return (int32_t)(uint32_t)x; }

// 1 / b is found in fixed point, and a is shifted up to meet it. Division by zero saturates.
static int32_t quotient(int32_t a, int32_t b, hil_scale scale) {
  if (!b) return a * (1 << 16);
  if (b < 0) a = -a, b = -b;
  int32_t zeros = __builtin_clz((uint32_t)b), room = __builtin_clrsb(a);
  int32_t inverse = hil_reciprocal_of_one_plus((int32_t)(((uint32_t)b << zeros) - (1u << 31)));
  int32_t unscaled = high_product((int32_t)((uint32_t)a << room), inverse);
  scale.shift -= 31 - zeros + room;
  if (scale.shift >= -31) return rescale(unscaled, scale);
  // For a tiny quotient TFLM shifts by 32 bits or more, which C leaves undefined. This gives what
  // the reference does on x86.
  int32_t product = high_product(unscaled, scale.multiplier);
  return (product >> (-scale.shift & 31)) + (product >= 0);
}

#define INTEGER(name, value)                                         \
  int32_t hil_##name(const hil_pairs *pairs, int32_t a, int32_t b) { \
    (void)pairs;                                                     \
    return value;                                                    \
  }
#define OUTCOME(a, b) (a < b ? HIL_LESS : a > b ? HIL_GREATER : a == b ? HIL_EQUAL : HIL_UNORDERED)

// clang-format off
INTEGER(plain_add, wrapped((int64_t)a + b))
INTEGER(plain_sub, wrapped((int64_t)a - b))
INTEGER(plain_mul, wrapped((int64_t)a * b))
INTEGER(plain_div, b == 0 || b == -1 ? wrapped((int64_t)a * b) : a / b)
INTEGER(plain_maximum, a > b ? a : b)
INTEGER(plain_minimum, a < b ? a : b)
INTEGER(plain_compare, (pairs->outcomes & OUTCOME(a, b)) != 0)
INTEGER(scaled_add, rescale(shared(pairs, 0, a) + shared(pairs, 1, b), pairs->binary.scale))
INTEGER(scaled_sub, rescale(shared(pairs, 0, a) - shared(pairs, 1, b), pairs->binary.scale))
INTEGER(scaled_mul, rescale(a * b, pairs->binary.scale))
INTEGER(scaled_div, quotient(a, b, pairs->binary.scale))
INTEGER(scaled_prelu, rescale(a < 0 ? a * b : a, pairs->binary.input_scales[a < 0]))
INTEGER(scaled_compare, hil_plain_compare(pairs, shared(pairs, 0, a), shared(pairs, 1, b)))
// clang-format on

int32_t hil_scaled_squared_difference(const hil_pairs *pairs, int32_t a, int32_t b) {
  int64_t difference = shared(pairs, 0, a) - shared(pairs, 1, b);
  return rescale(wrapped(difference * difference), pairs->binary.scale);
}

HIL_INLINE void each_float(const hil_float_pairs *pairs, uint8_t *arena, bool is_comparison) {
  const float *left = hil_at(arena, pairs->inputs[0]), *right = hil_at(arena, pairs->inputs[1]);
  void *output = hil_at(arena, pairs->output);
  const int32_t *step = pairs->walk.loops[0].step;
  hil_cursor cursor = {0};
  int32_t at = 0;
  do {
    for (int32_t i = 0; i < pairs->walk.loops[0].size; i++, at++) {
      float a = left[cursor.offset[0] + i * step[0]], b = right[cursor.offset[1] + i * step[1]];
      if (is_comparison) {
        ((bool *)output)[at] = pairs->outcomes & OUTCOME(a, b);
      } else {
        ((float *)output)[at] = bound(pairs->function(a, b), pairs->bounds);
      }
    }
  } while (next_run(&pairs->walk, &cursor));
}

void hil_pairwise_float(const void *parameters, uint8_t *arena) {
  each_float(parameters, arena, false);
}

void hil_compare_float(const void *parameters, uint8_t *arena) {
  each_float(parameters, arena, true);
}

float hil_float_add(float a, float b) { return a + b; }
float hil_float_sub(float a, float b) { return a - b; }
float hil_float_mul(float a, float b) { return a * b; }
float hil_float_div(float a, float b) { return a / b; }
float hil_float_squared_difference(float a, float b) { return (a - b) * (a - b); }
float hil_float_prelu(float a, float b) { return a >= 0 ? a : a * b; }
float hil_float_maximum(float a, float b) { return a > b ? a : b; }
float hil_float_minimum(float a, float b) { return a < b ? a : b; }
