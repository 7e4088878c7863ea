#include "inputs.h"

#include "crc.h"
#include "hil/runtime.h"

// Keeps the sign and the low 25 bits, which makes a float of magnitude 0.125 to 2.
#define FLOAT_KEEP 0x81FFFFFFu
#define FLOAT_SET 0x3E000000u
// The same for the upper word of a double.
#define DOUBLE_KEEP 0x803FFFFFu
#define DOUBLE_SET 0x3FC00000u
#define BOOL_KEEP 0x01010101u

void hil_inputs_store(uint32_t offset, uint8_t byte) {
  static size_t next_tensor;
  static hil_tensor rest;
  if (offset == 0) next_tensor = rest.bytes = 0;
  while (rest.bytes == 0) {
    if (next_tensor == hil_runtime_input_count()) return;
    rest = hil_runtime_input(next_tensor++);
  }
  *rest.data++ = byte;
  rest.bytes--;
}

// MurmurHash3's finaliser.
static uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x85EBCA6Bu;
  x = (x ^ x >> 13) * 0xC2B2AE35u;
  return x ^ x >> 16;
}

void hil_inputs_seed(uint32_t seed) {
  uint32_t counter = mix(seed), word = 0;
  for (size_t index = 0; index < hil_runtime_input_count(); index++) {
    hil_tensor input = hil_runtime_input(index);
    for (size_t at = 0; at < input.bytes; at++, word >>= 8) {
      if (at % 4 == 0) {
        word = mix(counter++);
        if (input.element == HIL_FLOAT32) word = (word & FLOAT_KEEP) | FLOAT_SET;
        if (input.element == HIL_FLOAT64 && at % 8) word = (word & DOUBLE_KEEP) | DOUBLE_SET;
        if (input.element == HIL_BOOL) word &= BOOL_KEEP;
      }
      input.data[at] = (uint8_t)word;
    }
  }
}

uint32_t hil_inputs_crc(void) {
  uint32_t crc = 0;
  for (size_t index = 0; index < hil_runtime_input_count(); index++) {
    hil_tensor input = hil_runtime_input(index);
    crc = hil_crc(crc, input.data, input.bytes);
  }
  return crc;
}
