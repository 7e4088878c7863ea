// Convolutions and matrix products in every type. Floats are added in TFLM's order.
#include "indexing.h"

// The types of the input and the weights.
typedef enum { FLOATS, INT8_BY_INT8, INT16_BY_INT8, INT16_BY_INT16 } operands;

typedef struct {
  const void *input, *weights;
  const float *biases;
  void *output;
  float real;
  int64_t whole;
} accumulator;

HIL_INLINE accumulator start(const hil_products *products, uint8_t *arena) {
  return (accumulator){.input = hil_at(arena, products->input),
                       .weights = hil_at(arena, products->weights),
                       .biases = hil_at(arena, products->float_biases),
                       .output = hil_at(arena, products->output)};
}

HIL_INLINE void accumulate(const hil_products *products, operands kind, accumulator *sum,
                           int32_t input, int32_t weight, const int32_t step[2]) {
  for (int32_t left = products->depth; left; left--, input += step[0], weight += step[1]) {
    if (kind == FLOATS) {
      sum->real += ((const float *)sum->input)[input] * ((const float *)sum->weights)[weight];
    } else {
      int32_t a = load(sum->input, kind == INT8_BY_INT8 ? HIL_INT8 : HIL_INT16, input);
      int32_t b = load(sum->weights, kind == INT16_BY_INT16 ? HIL_INT16 : HIL_INT8, weight);
      sum->whole += (a - products->input_zero_point) * (b - products->weight_zero_point);
    }
  }
}

static int32_t integer_output(const hil_products *products, int64_t sum, int32_t channel) {
  hil_scale scale = products->scales[channel * products->scale_step];
  if (products->biases) sum += products->biases[channel];
  int32_t value = products->is_wide ? rescale_wide(sum, scale) : rescale((int32_t)sum, scale);
  return clamp(value + products->range.zero_point, products->range.min, products->range.max);
}

// Writes one output, and empties the accumulator.
HIL_INLINE void finish(const hil_products *products, operands kind, accumulator *sum,
                       int32_t channel, int32_t at) {
  if (kind == FLOATS) {
    ((float *)sum->output)[at] = bound(sum->real + sum->biases[channel], products->bounds);
  } else {
    hil_integer type = kind == INT8_BY_INT8 ? HIL_INT8 : HIL_INT16;
    store(sum->output, type, at, integer_output(products, sum->whole, channel));
  }
  sum->real = 0;
  sum->whole = 0;
}

// The inputs that reach one output along an axis, and the steps from each to the next.
typedef struct {
  hil_span span;
  int32_t tap_step, position_step;
} reach;

static reach reach_of(const hil_axis *axis, bool is_transposed, int32_t output) {
  if (!is_transposed) return (reach){span_at(axis, output), 1, axis->dilation};
  int32_t padded = output + axis->padding;
  int32_t first = padded < axis->taps ? 0 : (padded - axis->taps) / axis->stride + 1;
  int32_t last = clamp(padded / axis->stride, 0, axis->input - 1);
  return (reach){{padded - first * axis->stride, last - first + 1, first}, -axis->stride, 1};
}

HIL_INLINE void convolve(const hil_convolution *conv, uint8_t *arena, operands kind) {
  const hil_products *products = &conv->products;
  accumulator sum = start(products, arena);
  for (int32_t line = 0, at = 0; line < conv->batches * conv->y.output; line++) {
    reach rows = reach_of(&conv->y, conv->is_transposed, line % conv->y.output);
    rows.span.position += line / conv->y.output * conv->y.input;
    for (int32_t x = 0; x < conv->x.output; x++) {
      reach columns = reach_of(&conv->x, conv->is_transposed, x);
      for (int32_t channel = 0; channel < products->channels; channel++) {
        int32_t group = channel / conv->group_size * products->depth;
        for (int32_t row = 0; row < rows.span.count; row++) {
          int32_t pixel = (rows.span.position + row * rows.position_step) * conv->x.input;
          int32_t tap = (rows.span.first + row * rows.tap_step) * conv->x.taps;
          pixel += columns.span.position;
          tap += columns.span.first;
          for (int32_t column = 0; column < columns.span.count; column++) {
            accumulate(products, kind, &sum, pixel * conv->input_channels + group,
                       channel * conv->channel_step + tap * conv->tap_step, (int32_t[]){1, 1});
            pixel += columns.position_step;
            tap += columns.tap_step;
          }
        }
        finish(products, kind, &sum, channel, at++);
      }
    }
  }
}

HIL_INLINE void matmul(const hil_matmul *matrices, uint8_t *arena, operands kind) {
  const hil_products *products = &matrices->products;
  const int32_t *step = matrices->walk.loops[0].step;
  accumulator sum = start(products, arena);
  hil_cursor cursor = {0};
  int32_t at = 0;
  do {
    for (int32_t i = 0; i < matrices->walk.loops[0].size; i++, at++) {
      accumulate(products, kind, &sum, cursor.offset[0] + i * step[0],
                 cursor.offset[1] + i * step[1], matrices->step);
      finish(products, kind, &sum, at % products->channels, at);
    }
  } while (next_run(&matrices->walk, &cursor));
}

void hil_convolve_float(const void *parameters, uint8_t *arena) {
  convolve(parameters, arena, FLOATS);
}

void hil_convolve_int8(const void *parameters, uint8_t *arena) {
  convolve(parameters, arena, INT8_BY_INT8);
}

void hil_convolve_int16(const void *parameters, uint8_t *arena) {
  convolve(parameters, arena, INT16_BY_INT8);
}

void hil_matmul_float(const void *parameters, uint8_t *arena) { matmul(parameters, arena, FLOATS); }

void hil_matmul_int8(const void *parameters, uint8_t *arena) {
  matmul(parameters, arena, INT8_BY_INT8);
}

void hil_matmul_int16(const void *parameters, uint8_t *arena) {
  matmul(parameters, arena, INT16_BY_INT8);
}

void hil_matmul_int16_by_int16(const void *parameters, uint8_t *arena) {
  matmul(parameters, arena, INT16_BY_INT16);
}
