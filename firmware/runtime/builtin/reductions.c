// Sums and extremes, over axes and over the windows of a pool that is not int8.
#include "indexing.h"

// What has been seen of one output's inputs. Only the members of one type are used.
typedef struct {
  int32_t count, index, whole;
  float real;
} tally;

HIL_INLINE void take(tally *seen, hil_reducer reducer, bool is_float, hil_integer type,
                     const void *input, int32_t at) {
  float real = is_float ? ((const float *)input)[at] : 0;
  int32_t whole = is_float ? 0 : load(input, type, at);
  bool is_larger = is_float ? real > seen->real : whole > seen->whole;
  bool is_smaller = is_float ? real < seen->real : whole < seen->whole;
  if (reducer == HIL_SUM) {
    if (is_float) seen->real += real;
    seen->whole += whole;
  } else if (!seen->count || (reducer == HIL_LARGEST ? is_larger : is_smaller)) {
    *seen = (tally){seen->count, seen->count, whole, real};
  }
  seen->count++;
}

HIL_INLINE void reduce(const hil_reduction *how, uint8_t *arena, bool is_float) {
  const hil_reduce *axes = &how->reduce;
  const void *input = hil_at(arena, axes->input);
  void *output = hil_at(arena, axes->output);
  hil_cursor kept = {0}, reduced = {0};
  int32_t at = 0;
  do {
    for (int32_t place = 0; place < axes->kept.loops[0].size; place++, at++) {
      int32_t first = kept.offset[0] + place * axes->kept.loops[0].step[0];
      tally seen = {0};
      do {
        for (int32_t i = 0; i < axes->reduced.loops[0].size; i++) {
          int32_t offset = reduced.offset[0] + i * axes->reduced.loops[0].step[0];
          take(&seen, how->reducer, is_float, how->type, input, first + offset);
        }
      } while (next_run(&axes->reduced, &reduced));
      if (how->wants_index) {
        store(output, HIL_INT32, at, seen.index);
      } else if (is_float) {
        ((float *)output)[at] = seen.real / how->divisor;
      } else if (how->reducer == HIL_SUM) {
        int32_t total = seen.whole + axes->bias;
        store(output, how->type, at, requantize(total, axes->scale, &axes->range));
      } else {
        store(output, how->type, at, seen.whole);
      }
    }
  } while (next_run(&axes->kept, &kept));
}

HIL_INLINE void pool(const hil_pooling *how, uint8_t *arena, bool is_float) {
  const hil_pool *window = &how->pool;
  const void *input = hil_at(arena, window->input);
  void *output = hil_at(arena, window->output);
  for (int32_t line = 0, at = 0; line < window->batches * window->y.output; line++) {
    hil_span rows = span_at(&window->y, line % window->y.output);
    rows.position += line / window->y.output * window->y.input;
    for (int32_t x = 0; x < window->x.output; x++) {
      hil_span columns = span_at(&window->x, x);
      for (int32_t channel = 0; channel < window->channels; channel++, at++) {
        tally seen = {0};
        for (int32_t row = 0; row < rows.count; row++) {
          int32_t pixel = (rows.position + row) * window->x.input + columns.position;
          for (int32_t end = pixel + columns.count; pixel < end; pixel++) {
            take(&seen, window->average ? HIL_SUM : HIL_LARGEST, is_float, HIL_INT16, input,
                 pixel * window->channels + channel);
          }
        }
        int32_t count = window->average ? seen.count : 1;
        if (is_float) {
          ((float *)output)[at] = bound(seen.real / (float)count, how->bounds);
        } else {
          int32_t value = (seen.whole + (seen.whole > 0 ? count : -count) / 2) / count;
          store(output, HIL_INT16, at, clamp(value, window->range.min, window->range.max));
        }
      }
    }
  }
}

void hil_reduce_float(const void *parameters, uint8_t *arena) { reduce(parameters, arena, true); }

void hil_reduce_integer(const void *parameters, uint8_t *arena) {
  reduce(parameters, arena, false);
}

void hil_pool_float(const void *parameters, uint8_t *arena) { pool(parameters, arena, true); }

void hil_pool_int16(const void *parameters, uint8_t *arena) { pool(parameters, arena, false); }
