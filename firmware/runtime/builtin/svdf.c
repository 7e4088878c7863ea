// Each filter remembers its last `memory` features, oldest first, and weighs them over time.
#include "arithmetic.h"

HIL_INLINE void run(const hil_recurrent *svdf, uint8_t *arena, hil_integer type, int32_t limit) {
  const int8_t *input = hil_at(arena, svdf->input);
  int8_t *restrict output = hil_at(arena, svdf->output);
  void *restrict state = hil_at(arena, svdf->state);
  const void *restrict time_weights = svdf->time_weights;
  const int32_t zero_point = svdf->state_zero_point, newest = svdf->memory - 1;
  int32_t slot = 0;
  for (int32_t batch = 0; batch < svdf->batches; batch++, input += svdf->depth) {
    const int8_t *feature_weights = svdf->feature_weights;
    for (int32_t unit = 0, tap = 0; unit < svdf->units; unit++) {
      // Unsigned, because 16-bit products may wrap the sum, as they do in TFLM.
      uint32_t sum = (uint32_t)svdf->biases[unit];
      for (int32_t filter = 0; filter < svdf->rank; filter++, feature_weights += svdf->depth) {
        int32_t feature = dot(input, svdf->input_zero_point, feature_weights, svdf->depth);
        feature = clamp(rescale(feature, svdf->feature_scale), -limit - 1, limit);
        for (int32_t age = 0; age < newest; age++, slot++) {
          int32_t value = load(state, type, slot + 1);
          store(state, type, slot, value);
          sum += (uint32_t)(load(time_weights, type, tap++) * (value - zero_point));
        }
        // TFLM adds the zero point after clamping, and lets the result wrap.
        store(state, type, slot, feature + zero_point);
        sum +=
            (uint32_t)(load(time_weights, type, tap++) * (load(state, type, slot++) - zero_point));
      }
      *output++ = (int8_t)requantize((int32_t)sum, svdf->scale, &svdf->range);
    }
  }
}

void hil_svdf(const void *parameters, uint8_t *arena) {
  const hil_recurrent *svdf = parameters;
  if (svdf->state_type == HIL_INT16) {
    run(svdf, arena, HIL_INT16, INT16_MAX);
  } else {
    run(svdf, arena, HIL_INT8, INT8_MAX);
  }
}

void hil_svdf_float(const void *parameters, uint8_t *arena) {
  const hil_float_recurrent *svdf = parameters;
  const float *input = hil_at(arena, svdf->input), *biases = hil_at(arena, svdf->biases);
  float *state = hil_at(arena, svdf->state), *output = hil_at(arena, svdf->output);
  for (int32_t batch = 0; batch < svdf->batches; batch++, input += svdf->depth) {
    const float *features = hil_at(arena, svdf->feature_weights);
    const float *times = hil_at(arena, svdf->time_weights);
    for (int32_t unit = 0; unit < svdf->units; unit++) {
      float sum = biases[unit];
      for (int32_t filter = 0; filter < svdf->rank; filter++) {
        for (int32_t age = 1; age < svdf->memory; age++) state[age - 1] = state[age];
        state[svdf->memory - 1] = float_dot(0, features, input, svdf->depth);
        sum += float_dot(0, times, state, svdf->memory);
        features += svdf->depth, times += svdf->memory, state += svdf->memory;
      }
      *output++ = bound(sum, svdf->bounds);
    }
  }
}
