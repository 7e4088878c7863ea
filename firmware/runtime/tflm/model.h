// What hil generates from the model.
#pragma once

#include <cstdint>

#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

extern "C" const uint8_t model_flatbuffer[];
extern const int model_resource_variables;
const tflite::MicroOpResolver &hil_resolver();

// An image of several models has this table in place of those two.
struct hil_model {
  const uint8_t *flatbuffer;
  int resource_variables;
};
extern const hil_model hil_models[];

// Defines hil_Add<Name>(resolver, 0). It does nothing where this version of TFLM lacks the
// operator, and TFLM then names it.
#define HIL_OPERATOR(method)                                                         \
  template <class Resolver>                                                          \
  static auto hil_##method(Resolver &resolver, int) -> decltype(resolver.method()) { \
    return resolver.method();                                                        \
  }                                                                                  \
  template <class Resolver>                                                          \
  static void hil_##method(Resolver &, long) {}
