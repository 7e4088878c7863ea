// Operators that read their input at places given by a table: the resizes and GATHER.
#include "arithmetic.h"

// Makes one pixel from the input's four around it, column by column.
typedef void blend_function(const void *const around[4], const hil_between *y, const hil_between *x,
                            int32_t bytes, void *output);

static void resize(const hil_resize *image, uint8_t *arena, blend_function *blend) {
  const uint8_t *input = hil_at(arena, image->input);
  uint8_t *output = hil_at(arena, image->output);
  int32_t pixel = image->pixel_bytes, line = image->x.input * pixel;
  for (int32_t batch = 0; batch < image->batches; batch++, input += image->y.input * line) {
    for (const hil_between *y = image->y.places; y < image->y.places + image->y.output; y++) {
      const uint8_t *above = input + y->low * line, *below = input + y->high * line;
      for (const hil_between *x = image->x.places; x < image->x.places + image->x.output; x++) {
        int32_t left = x->low * pixel, right = x->high * pixel;
        const void *around[] = {above + left, below + left, above + right, below + right};
        blend(around, y, x, pixel, output);
        output += pixel;
      }
    }
  }
}

static void nearest(const void *const around[4], const hil_between *y, const hil_between *x,
                    int32_t bytes, void *output) {
  (void)y, (void)x;
  __builtin_memcpy(output, around[0], (size_t)bytes);
}

static void blend_int8(const void *const around[4], const hil_between *y, const hil_between *x,
                       int32_t bytes, void *output) {
  int32_t rows[] = {1024 - y->share, y->share}, columns[] = {1024 - x->share, x->share};
  for (int32_t at = 0; at < bytes; at++) {
    int32_t sum = 0;
    for (int i = 0; i < 4; i++) sum += load(around[i], HIL_INT8, at) * rows[i % 2] * columns[i / 2];
    store(output, HIL_INT8, at, rounded_shift(sum, 20));
  }
}

static void blend_float(const void *const around[4], const hil_between *y, const hil_between *x,
                        int32_t bytes, void *output) {
  float rows[] = {1 - y->float_share, y->float_share};
  float columns[] = {1 - x->float_share, x->float_share};
  for (int32_t at = 0; at < bytes / 4; at++) {
    float sum = 0;
    for (int i = 0; i < 4; i++)
      sum += ((const float *)around[i])[at] * rows[i % 2] * columns[i / 2];
    ((float *)output)[at] = sum;
  }
}

void hil_resize_nearest(const void *parameters, uint8_t *arena) {
  resize(parameters, arena, nearest);
}

void hil_resize_bilinear_int8(const void *parameters, uint8_t *arena) {
  resize(parameters, arena, blend_int8);
}

void hil_resize_bilinear_float(const void *parameters, uint8_t *arena) {
  resize(parameters, arena, blend_float);
}

// An index outside the input takes the nearest slice, where TFLM would read stray memory.
void hil_gather(const void *parameters, uint8_t *arena) {
  const hil_selection *gather = parameters;
  const uint8_t *input = hil_at(arena, gather->input);
  const int32_t *indices = hil_at(arena, gather->indices);
  uint8_t *output = hil_at(arena, gather->output);
  for (int32_t block = 0; block < gather->blocks; block++) {
    for (int32_t at = 0; at < gather->count; at++, output += gather->slice_bytes) {
      int32_t slice = block * gather->slices + clamp(indices[at], 0, gather->slices - 1);
      __builtin_memcpy(output, input + slice * gather->slice_bytes, (size_t)gather->slice_bytes);
    }
  }
}
