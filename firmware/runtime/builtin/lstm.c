// An LSTM without peepholes, a projection or layer normalisation, as TFLM's is.
#include "arithmetic.h"
#include "sigmoid.h"

enum { INPUT, FORGET, CELL, OUTPUT, GATES };

// Updates one unit's cell and writes its output. `sources` are the input and the hidden state.
typedef void unit_function(const hil_lstm *lstm, uint8_t *arena, const void *const sources[2],
                           int32_t unit, void *cells, void *output);

// The hidden state is replaced only after a step, since every unit reads all of it.
static void run(const hil_lstm *lstm, uint8_t *arena, int32_t bytes, unit_function *update) {
  int32_t row_bytes = lstm->units * bytes, cell_bytes = lstm->units * (bytes == 4 ? 4 : 2);
  for (int32_t batch = 0; batch < lstm->batches; batch++) {
    uint8_t *hidden = (uint8_t *)hil_at(arena, lstm->hidden) + batch * row_bytes;
    uint8_t *cells = (uint8_t *)hil_at(arena, lstm->cell) + batch * cell_bytes;
    for (int32_t step = 0; step < lstm->steps; step++) {
      int32_t row = lstm->is_time_major ? step * lstm->batches + batch : batch * lstm->steps + step;
      const uint8_t *input = (uint8_t *)hil_at(arena, lstm->input) + row * lstm->depth * bytes;
      uint8_t *output = (uint8_t *)hil_at(arena, lstm->output) + row * row_bytes;
      for (int32_t unit = 0; unit < lstm->units; unit++) {
        update(lstm, arena, (const void *[]){input, hidden}, unit, cells, output);
      }
      __builtin_memcpy(hidden, output, (size_t)row_bytes);
    }
  }
}

static void float_unit(const hil_lstm *lstm, uint8_t *arena, const void *const sources[2],
                       int32_t unit, void *cells, void *output) {
  float gates[GATES], *cell = (float *)cells + unit;
  for (int index = 0; index < GATES; index++) {
    const hil_gate *gate = &lstm->gates[index];
    const float *direct = hil_at(arena, gate->weights[0]), *biases = hil_at(arena, gate->biases);
    const float *recurrent = hil_at(arena, gate->weights[1]);
    float sum = float_dot(0, sources[0], direct + unit * lstm->depth, lstm->depth) + biases[unit];
    sum += float_dot(0, sources[1], recurrent + unit * lstm->units, lstm->units);
    gates[index] = index == CELL ? hil_float_tanh(sum) : hil_float_logistic(sum);
  }
  *cell = gates[FORGET] * *cell + gates[INPUT] * gates[CELL];
  if (lstm->float_clip > 0) *cell = bound(*cell, (hil_bounds){-lstm->float_clip, lstm->float_clip});
  ((float *)output)[unit] = hil_float_tanh(*cell) * gates[OUTPUT];
}

static int32_t saturate(int32_t x) { return clamp(x, INT16_MIN, INT16_MAX); }

// A gate's sum is in Q3.12. With int16 activations, the biases and the sums have 64 bits.
HIL_INLINE void integer_unit(const hil_lstm *lstm, uint8_t *arena, const void *const sources[2],
                             int32_t unit, int16_t *cells, void *output, hil_integer type) {
  int32_t gates[GATES];
  for (int index = 0; index < GATES; index++) {
    const hil_gate *gate = &lstm->gates[index];
    int32_t total = 0;
    for (int side = 0; side < 2; side++) {
      int32_t count = side ? lstm->units : lstm->depth;
      const int8_t *weights = (const int8_t *)hil_at(arena, gate->weights[side]) + unit * count;
      if (type == HIL_INT8) {
        int32_t sum = side ? 0 : load(hil_at(arena, gate->biases), HIL_INT32, unit);
        sum += dot(sources[side], lstm->zero_points[side], weights, count);
        total += saturate(rescale(sum, gate->scales[side]));
      } else {
        int64_t sum = side ? 0 : ((const int64_t *)hil_at(arena, gate->biases))[unit];
        for (int32_t at = 0; at < count; at++) {
          sum += (load(sources[side], type, at) - lstm->zero_points[side]) * weights[at];
        }
        total += saturate(rescale_wide(sum, gate->scales[side]));
      }
    }
    gates[index] = sigmoid((hil_sigmoid){lstm->table, 3, 0, index == CELL}, saturate(total));
  }
  int32_t cell = saturate(rescale(gates[FORGET] * cells[unit], lstm->forget_scale));
  cell += saturate(rescale(gates[INPUT] * gates[CELL], lstm->update_scale));
  cells[unit] = (int16_t)clamp(cell, lstm->cell_range.min, lstm->cell_range.max);
  hil_sigmoid squash = {lstm->table, lstm->cell_multiplier, lstm->cell_shift, true};
  int32_t shown = sigmoid(squash, cells[unit]) * gates[OUTPUT];
  store(output, type, unit, requantize(shown, lstm->hidden_scale, &lstm->range));
}

static void int8_unit(const hil_lstm *lstm, uint8_t *arena, const void *const sources[2],
                      int32_t unit, void *cells, void *output) {
  integer_unit(lstm, arena, sources, unit, cells, output, HIL_INT8);
}

static void int16_unit(const hil_lstm *lstm, uint8_t *arena, const void *const sources[2],
                       int32_t unit, void *cells, void *output) {
  integer_unit(lstm, arena, sources, unit, cells, output, HIL_INT16);
}

void hil_lstm_float(const void *parameters, uint8_t *arena) {
  run(parameters, arena, 4, float_unit);
}

void hil_lstm_int8(const void *parameters, uint8_t *arena) { run(parameters, arena, 1, int8_unit); }

void hil_lstm_int16(const void *parameters, uint8_t *arena) {
  run(parameters, arena, 2, int16_unit);
}
