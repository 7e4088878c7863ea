// The routines that GCC calls for integer arithmetic. The lx106 toolchain expects them in the
// ESP8266's ROM, and Espressif's has them only in the windowed ABI.
#include <stdint.h>

// One instruction on a2 and a3, spelt in bytes because the lx106 assembler does not know it.
// Xtensa ISA Reference Manual: MULUH, QUOU, QUOS, REMU and REMS.
#define INSTRUCTION(name, op2)                                         \
  uint32_t name(uint32_t x, uint32_t y) {                              \
    register uint32_t a __asm__("a2") = x, b __asm__("a3") = y;        \
    __asm__(".byte 0x30, 0x22, " #op2 " << 4 | 2" : "+r"(a) : "r"(b)); \
    return a;                                                          \
  }

// clang-format off
static inline INSTRUCTION(high_product, 10)
INSTRUCTION(__udivsi3, 12)
INSTRUCTION(__divsi3, 13)
INSTRUCTION(__umodsi3, 14)
INSTRUCTION(__modsi3, 15)

uint64_t __umulsidi3(uint32_t x, uint32_t y) { return (uint64_t)high_product(x, y) << 32 | x * y; }
// clang-format on

uint64_t __muldi3(uint64_t x, uint64_t y) {
  uint32_t cross = (uint32_t)(x >> 32) * (uint32_t)y + (uint32_t)x * (uint32_t)(y >> 32);
  return __umulsidi3((uint32_t)x, (uint32_t)y) + ((uint64_t)cross << 32);
}

uint64_t __udivdi3(uint64_t x, uint64_t y) {
  if (!((x | y) >> 32)) return (uint32_t)x / (uint32_t)y;
  uint64_t rest = 0;
  for (int bit = 0; bit < 64; bit++) {
    rest = rest << 1 | x >> 63;
    x <<= 1;
    if (rest >= y) rest -= y, x |= 1;
  }
  return x;
}

uint64_t __umoddi3(uint64_t x, uint64_t y) { return x - __udivdi3(x, y) * y; }

int64_t __divdi3(int64_t x, int64_t y) {
  uint64_t size = __udivdi3(x < 0 ? -(uint64_t)x : (uint64_t)x, y < 0 ? -(uint64_t)y : (uint64_t)y);
  return (int64_t)((x < 0) != (y < 0) ? -size : size);
}

// GCC calls these for ieee.c under -Os. The lx106, which alone has no FPU, has them in its libgcc.
#ifndef __XTENSA_SOFT_FLOAT__
uint64_t __ashldi3(uint64_t x, int count) {
  for (; count; count--) x <<= 1;
  return x;
}

uint64_t __lshrdi3(uint64_t x, int count) {
  for (; count; count--) x >>= 1;
  return x;
}
#endif
