// The float routines that a model's edges need; see integers.c. They are in software because
// Renode's core has no FPU. Floats come and go as their bits, and round as IEEE 754 says, but
// numbers below 2^-126 count as 0, and an infinite or NaN first operand is passed on.
#include <stdint.h>

#if !__STDC_HOSTED__

#define SIGN 0x80000000u
#define INFINITE 0x7F800000u
#define LEADING_ONE 0x00800000u
// Room below a number's 24 digits, so that a sum or a quotient can be rounded.
#define GUARD_BITS 38

// A float is digits * 2^exponent.
static uint64_t digits(uint32_t x) { return x & INFINITE ? x % LEADING_ONE + LEADING_ONE : 0; }
static int32_t exponent(uint32_t x) { return (int32_t)(x >> 23 & 255) - 150; }
static int is_special(uint32_t x) { return (x & INFINITE) == INFINITE; }

static uint32_t rounded(uint32_t sign, uint64_t value, int32_t power) {
  if (!value) return sign;
  for (; !(value >> 63); value <<= 1) power--;
  int32_t biased = power + 63 + 127;
  if (biased <= 0) return sign;
  if (biased >= 255) return sign | INFINITE;
  uint32_t kept = (uint32_t)(value >> 40);
  uint64_t rest = value << 24, half = 1ull << 63;
  kept += rest > half || (rest == half && kept % 2);
  return sign | (((uint32_t)(biased - 1) << 23) + kept);
}

uint32_t __mulsf3(uint32_t x, uint32_t y) {
  if (is_special(x)) return x ^ (y & SIGN);
  return rounded((x ^ y) & SIGN, digits(x) * digits(y), exponent(x) + exponent(y));
}

uint32_t __divsf3(uint32_t x, uint32_t y) {
  if (is_special(x)) return x ^ (y & SIGN);
  if (!digits(y)) return ((x ^ y) & SIGN) | INFINITE;
  // A quotient of two floats is never exactly half way, so the lowest bit may always be set.
  uint64_t quotient = digits(x) ? (digits(x) << GUARD_BITS) / digits(y) | 1 : 0;
  return rounded((x ^ y) & SIGN, quotient, exponent(x) - exponent(y) - GUARD_BITS);
}

uint32_t __addsf3(uint32_t x, uint32_t y) {
  uint32_t large = (x & ~SIGN) >= (y & ~SIGN) ? x : y, small = x ^ y ^ large;
  int32_t gap = exponent(large) - exponent(small);
  if (is_special(large) || gap > GUARD_BITS) return large;
  uint64_t first = digits(large) << GUARD_BITS, second = digits(small);
  for (; gap < GUARD_BITS; gap++) second <<= 1;
  uint64_t sum = (x ^ y) & SIGN ? first - second : first + second;
  return rounded(sum ? large & SIGN : x & y & SIGN, sum, exponent(large) - GUARD_BITS);
}

uint32_t __subsf3(uint32_t x, uint32_t y) { return __addsf3(x, y ^ SIGN); }

uint32_t __floatsisf(int32_t x) {
  return rounded((uint32_t)x & SIGN, x < 0 ? -(uint32_t)x : (uint32_t)x, 0);
}

int32_t __fixsfsi(uint32_t x) {
  uint32_t value = (uint32_t)digits(x);
  int32_t power = exponent(x);
  value = power > 7 ? INT32_MAX : power >= 0 ? value << power : power > -24 ? value >> -power : 0;
  return x & SIGN ? -(int32_t)value : (int32_t)value;
}

#endif
