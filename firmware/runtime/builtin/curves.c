// Functions of one value. An image has no maths library, so those of floats are worked out here,
// to within a few units in the last place.
#include "arithmetic.h"
#include "sigmoid.h"

#define SIGN 0x80000000u
#define LEADING_ONE 0x00800000u
#define INFINITE __builtin_inff()
#define NOT_A_NUMBER __builtin_nanf("")
// ln 2 in two parts. The first has so few digits that its product with an exponent is exact.
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f
// From here up, every float is whole.
#define TWO_TO_23 8388608.0f

typedef union {
  float real;
  uint32_t bits;
} word;

static uint32_t bits_of(float x) { return (word){.real = x}.bits; }
static float from_bits(uint32_t bits) { return (word){.bits = bits}.real; }
static float two_to(int32_t power) { return from_bits((uint32_t)(power + 127) << 23); }
static float with_sign(float size, float x) {
  return from_bits(bits_of(size) | (bits_of(x) & SIGN));
}

// Splits a positive, finite x into 24 digits and the power of two of the first of them.
static uint32_t digits_of(float x, int32_t *power) {
  uint32_t digits = bits_of(x) % LEADING_ONE, biased = bits_of(x) >> 23;
  *power = biased ? (int32_t)biased - 127 : -126;
  for (digits += biased ? LEADING_ONE : 0; digits < LEADING_ONE; digits *= 2) --*power;
  return digits;
}

// exp(x) - 1 by its Taylor series, for |x| up to ln(2) / 2.
static float series(float x) {
  float tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040)));
  return x + x * x * (0.5f + x * (1.0f / 6 + x * tail));
}

float hil_float_exp(float x) {
  if (x < -104) return 0;
  if (!(x < 89)) return x >= 89 ? INFINITE : x;
  int32_t power = (int32_t)(x * 1.44269504f + (x < 0 ? -0.5f : 0.5f));
  float rest = x - (float)power * LN2_HIGH - (float)power * LN2_LOW;
  return (1 + series(rest)) * two_to(power / 2) * two_to(power - power / 2);
}

static float exp_minus_one(float x) {
  return hil_float_abs(x) < 0.34f ? series(x) : hil_float_exp(x) - 1;
}

// The logarithm of a number near 1 is 2 atanh((x - 1) / (x + 1)), whose series is short.
float hil_float_log(float x) {
  if (!(x > 0 && x < INFINITE)) return x == 0 ? -INFINITE : x < 0 ? NOT_A_NUMBER : x;
  int32_t power;
  float near = (float)(int32_t)digits_of(x, &power) / TWO_TO_23;
  if (near > 1.41421356f) near /= 2, power++;
  float s = (near - 1) / (near + 1), square = s * s;
  float tail = square * (1.0f / 3 + square * (1.0f / 5 + square * (1.0f / 7 + square / 9)));
  return (float)power * LN2_HIGH + (2 * s + (2 * s * tail + (float)power * LN2_LOW));
}

// The root is found digit by digit, so it is rounded as IEEE 754 says.
float hil_float_sqrt(float x) {
  if (!(x > 0 && x < INFINITE)) return x < 0 ? NOT_A_NUMBER : x;
  int32_t power;
  uint32_t rest = digits_of(x, &power), root = 0;
  rest <<= 1 + (power & 1);
  for (uint32_t digit = 2 * LEADING_ONE; digit; digit /= 2, rest *= 2) {
    if (2 * root + digit <= rest) rest -= 2 * root + digit, root += digit;
  }
  return from_bits(((uint32_t)((power >> 1) + 126) << 23) + (root + 1) / 2);
}

float hil_float_tanh(float x) {
  if (hil_float_abs(x) > 10) return with_sign(1, x);
  float grown = exp_minus_one(2 * hil_float_abs(x));
  return with_sign(grown / (grown + 2), x);
}

// Below -9, TFLM takes the exponential for the logistic.
float hil_float_logistic(float x) {
  return x >= -9 ? 1 / (1 + hil_float_exp(-x)) : hil_float_exp(x);
}

float hil_float_floor(float x) {
  if (!(hil_float_abs(x) < TWO_TO_23)) return x;
  float whole = (float)(int32_t)x;
  return with_sign(whole > x ? whole - 1 : whole, x);
}

// Halves go to the even number, as they do in the sum.
float hil_float_round(float x) {
  float large = with_sign(TWO_TO_23, x);
  return hil_float_abs(x) < TWO_TO_23 ? x + large - large : x;
}

float hil_float_abs(float x) { return from_bits(bits_of(x) & ~SIGN); }
float hil_float_ceil(float x) { return -hil_float_floor(-x); }
float hil_float_elu(float x) { return x < 0 ? exp_minus_one(x) : x; }
float hil_float_hard_swish(float x) { return x * hil_float_relu6(x + 3) / 6; }
float hil_float_neg(float x) { return -x; }
float hil_float_relu(float x) { return x < 0 ? 0 : x; }
float hil_float_relu6(float x) { return bound(x, (hil_bounds){0, 6}); }
float hil_float_rsqrt(float x) { return 1 / hil_float_sqrt(x); }
float hil_float_square(float x) { return x * x; }

void hil_map_float(const void *parameters, uint8_t *arena) {
  const hil_float_map *map = parameters;
  const float *input = hil_at(arena, map->input);
  float *output = hil_at(arena, map->output);
  for (int32_t at = 0; at < map->count; at++) output[at] = map->function(input[at]);
}

void hil_map_sigmoid(const void *parameters, uint8_t *arena) {
  const hil_sigmoid_map *map = parameters;
  const int16_t *input = hil_at(arena, map->input);
  int16_t *output = hil_at(arena, map->output);
  for (int32_t at = 0; at < map->count; at++) output[at] = sigmoid(map->sigmoid, input[at]);
}
