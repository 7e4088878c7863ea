// The routines for floats and doubles that the lx106's libgcc leaves to the ESP8266's ROM, as
// IEEE 754 has them. Numbers come and go as their bits.
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int fraction_bits, exponent_bits;
} format;
static const format binary32 = {23, 8}, binary64 = {52, 11};

// A finite number is digits * 2^power. Unless it is zero, unpacking sets bit TOP of its digits.
#define TOP 61
typedef struct {
  enum { FINITE, INFINITE, NOT_A_NUMBER } kind;
  bool is_negative;
  int power;
  uint64_t digits;
} number;
static const number not_a_number = {NOT_A_NUMBER, false, 0, 0};

static bool is_zero(number x) { return x.kind == FINITE && !x.digits; }

// Sets the lowest bit if any that is shifted out was set, so that rounding still sees them.
static uint64_t shifted_down(uint64_t digits, int count) {
  return count > 63 ? digits != 0 : digits >> count | ((digits & ((1ull << count) - 1)) != 0);
}

static number normal(number x) {
  int shift = x.digits ? __builtin_clzll(x.digits) - (63 - TOP) : 0;
  x.digits = shift < 0 ? shifted_down(x.digits, -shift) : x.digits << shift;
  x.power -= shift;
  return x;
}

// Returns the power of the last digit of the smallest numbers.
static int least_power(format f) { return 2 - (1 << (f.exponent_bits - 1)) - f.fraction_bits; }

static number unpack(uint64_t bits, format f) {
  uint64_t one = 1ull << f.fraction_bits, fraction = bits & (one - 1);
  int most = (1 << f.exponent_bits) - 1, exponent = (int)(bits >> f.fraction_bits) & most;
  number x = {FINITE, bits >> (f.fraction_bits + f.exponent_bits), least_power(f), fraction};
  if (exponent == most) x.kind = fraction ? NOT_A_NUMBER : INFINITE;
  if (!exponent) return normal(x);
  x.digits = (fraction + one) << (TOP - f.fraction_bits);
  x.power += exponent - 1 - (TOP - f.fraction_bits);
  return x;
}

static uint64_t pack(number x, format f) {
  uint64_t sign = (uint64_t)x.is_negative << (f.fraction_bits + f.exponent_bits);
  uint64_t infinity = ((1ull << f.exponent_bits) - 1) << f.fraction_bits;
  if (x.kind == NOT_A_NUMBER) return infinity | 1ull << (f.fraction_bits - 1);
  if (x.kind == INFINITE || !x.digits) return sign | (x.kind == INFINITE ? infinity : 0);
  x = normal(x);
  int last = x.power + TOP - f.fraction_bits;
  if (last < least_power(f)) {
    x.digits = shifted_down(x.digits, least_power(f) - last);
    last = least_power(f);
  }
  if (last - least_power(f) >= 1 << f.exponent_bits) return sign | infinity;
  uint64_t quarters = shifted_down(x.digits, TOP - f.fraction_bits - 2);
  // The leading one, and a carry out of the rounding to even, add themselves to the exponent.
  uint64_t bits = ((uint64_t)(last - least_power(f)) << f.fraction_bits) +
                  ((quarters + 1 + (quarters >> 2 & 1)) >> 2);
  return sign | (bits < infinity ? bits : infinity);
}

static number negated(number x) {
  x.is_negative = !x.is_negative;
  return x;
}

static number sum(number x, number y) {
  bool are_opposed = x.is_negative != y.is_negative;
  if (x.kind == INFINITE && y.kind == INFINITE && are_opposed) return not_a_number;
  if (x.kind != FINITE || y.kind != FINITE) return x.kind > y.kind ? x : y;
  bool is_y_larger =
      !x.digits || (y.digits && (y.power > x.power || (y.power == x.power && y.digits > x.digits)));
  number large = is_y_larger ? y : x, small = is_y_larger ? x : y;
  uint64_t part = small.digits ? shifted_down(small.digits, large.power - small.power) : 0;
  large.digits = are_opposed ? large.digits - part : large.digits + part;
  if (are_opposed && !large.digits) large.is_negative = false;
  return large;
}

static number product(number x, number y) {
  number z = {x.kind > y.kind ? x.kind : y.kind, x.is_negative != y.is_negative, 0, 0};
  if (z.kind != FINITE) return is_zero(x) || is_zero(y) ? not_a_number : z;
  uint64_t a = x.digits >> 32, b = (uint32_t)x.digits, c = y.digits >> 32, d = (uint32_t)y.digits;
  z.digits = a * c;
  // A float's digits all lie in the high word.
  if (b | d) {
    uint64_t low = b * d, middle = a * d + b * c + (low >> 32);
    z.digits = (z.digits + (middle >> 32)) | ((uint32_t)(middle | low) != 0);
  }
  z.power = x.power + y.power + 64;
  return z;
}

static number quotient(number x, number y, format f) {
  number z = {FINITE, x.is_negative != y.is_negative, x.power - y.power + 1, 0};
  if (x.kind + y.kind > INFINITE || (is_zero(x) && is_zero(y))) return not_a_number;
  if (x.kind == INFINITE || is_zero(y)) z.kind = INFINITE;
  if (z.kind == INFINITE || y.kind == INFINITE) return z;
  for (int left = f.fraction_bits + 4; left; left--, z.power--, x.digits <<= 1) {
    z.digits <<= 1;
    if (x.digits >= y.digits) x.digits -= y.digits, z.digits++;
  }
  z.digits |= x.digits != 0;
  return z;
}

static number of_integer(int64_t value) {
  return (number){FINITE, value < 0, 0, (uint64_t)(value < 0 ? -value : value)};
}

// Rounds towards zero, and keeps within the limits.
static int64_t to_integer(number x, int64_t least, int64_t most) {
  if (x.kind != FINITE || (x.digits && x.power >= 0)) return x.is_negative ? least : most;
  int64_t size = x.power < -63 ? 0 : (int64_t)(x.digits >> -x.power);
  return x.is_negative ? (-size < least ? least : -size) : size > most ? most : size;
}

// Each routine has all of the above inlined, which makes its format a constant.
#define WHOLE __attribute__((flatten))

// clang-format off
#define ROUTINES(m, bits, f) \
  WHOLE bits __add##m##3(bits x, bits y) { return pack(sum(unpack(x, f), unpack(y, f)), f); } \
  WHOLE bits __sub##m##3(bits x, bits y) { \
    return pack(sum(unpack(x, f), negated(unpack(y, f))), f); } \
  WHOLE bits __mul##m##3(bits x, bits y) { \
    return pack(product(unpack(x, f), unpack(y, f)), f); } \
  WHOLE bits __div##m##3(bits x, bits y) { \
    return pack(quotient(unpack(x, f), unpack(y, f), f), f); } \
  bits __floatsi##m(int32_t x) { return pack(of_integer(x), f); } \
  bits __floatunsi##m(uint32_t x) { return pack(of_integer(x), f); } \
  int32_t __fix##m##si(bits x) { return to_integer(unpack(x, f), INT32_MIN, INT32_MAX); } \
  uint32_t __fixuns##m##si(bits x) { return to_integer(unpack(x, f), 0, UINT32_MAX); }
ROUTINES(sf, uint32_t, binary32)
ROUTINES(df, uint64_t, binary64)

uint64_t __extendsfdf2(uint32_t x) { return pack(unpack(x, binary32), binary64); }
uint32_t __truncdfsf2(uint64_t x) { return pack(unpack(x, binary64), binary32); }
// clang-format on
