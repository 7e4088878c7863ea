// The logistic and tanh of an int16, in Q0.15.
#pragma once

#include "kernels.h"

// Both are read from one table, because tanh(x) is 2 logistic(2x) - 1.
static inline int16_t sigmoid(hil_sigmoid curve, int32_t x) {
  x = (x * curve.multiplier + (1 << curve.shift >> 1)) >> curve.shift;
  int32_t bits = curve.is_tanh ? 8 : 9, size = x < 0 ? -x : x, index = size >> bits;
  int32_t upper = curve.is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  if (index < 255) {
    const uint16_t *near = curve.table + index;
    upper = (near[0] << bits) + (size - (index << bits)) * (near[1] - near[0]);
  }
  int32_t value = x < 0 ? (1 << (16 + bits)) - upper - 1 : upper;
  return (int16_t)(curve.is_tanh ? (value - (1 << 23) + 128) >> 8 : (value + 512) >> 10);
}
