// The kernels and their parameters. Whatever depends only on the model is worked out on the host.
// Images are laid out as batch, row, column, channel.
#pragma once

#include "plan.h"

// The real number multiplier * 2^(shift - 31).
typedef struct {
  int32_t multiplier, shift;
} hil_scale;

// What is added to a rescaled result, and the range that the sum is clamped to.
typedef struct {
  int32_t zero_point, min, max;
} hil_range;

// A sliding window along one axis.
typedef struct {
  int32_t input, output, taps, stride, dilation, padding;
} hil_axis;

// Weights, with a bias and a scale for each output channel. A `scale_step` of 0 shares one scale.
typedef struct {
  const int8_t *weights;
  const int32_t *biases;
  const hil_scale *scales;
  int32_t scale_step;
} hil_filter;

// A walk over up to HIL_MAX_RANK nested loops, the innermost first, through two tensors at once.
#define HIL_MAX_RANK 6
typedef struct {
  int32_t rank;
  struct {
    int32_t size, step[2];
  } loops[HIL_MAX_RANK];
} hil_walk;

typedef struct {
  hil_ref input, output;
  hil_axis y, x;
  int32_t batches, input_channels, output_channels, groups, input_zero_point;
  hil_filter filter;
  hil_range range;
} hil_conv;
void hil_conv_2d(const void *parameters, uint8_t *arena);
void hil_depthwise_conv_2d(const void *parameters, uint8_t *arena);

typedef struct {
  hil_ref input, output;
  int32_t batches, depth, units, input_zero_point;
  hil_filter filter;
  hil_range range;
} hil_dense;
void hil_fully_connected(const void *parameters, uint8_t *arena);

typedef struct {
  hil_ref input, output;
  hil_axis y, x;
  int32_t batches, channels;
  bool average;
  hil_range range;
} hil_pool;
void hil_pool_2d(const void *parameters, uint8_t *arena);

// `kept` visits the first input of each output, and `reduced` that output's inputs.
typedef struct {
  hil_ref input, output;
  hil_walk kept, reduced;
  int32_t bias;
  hil_scale scale;
  hil_range range;
} hil_reduce;
void hil_mean(const void *parameters, uint8_t *arena);

// The walk's steps are those of the two inputs, and 0 where one is broadcast.
typedef struct {
  hil_ref inputs[2], output;
  hil_walk walk;
  int32_t zero_points[2];
  hil_scale input_scales[2], scale;
  hil_range range;
} hil_binary;
void hil_add(const void *parameters, uint8_t *arena);
void hil_sub(const void *parameters, uint8_t *arena);
void hil_mul(const void *parameters, uint8_t *arena);

// Fills the first `fill_bytes` of the output, then copies each piece into it. A piece's walk has
// the steps of its input and of the output, in bytes.
typedef struct {
  hil_ref input;
  int32_t output_offset;
  hil_walk walk;
} hil_piece;
typedef struct {
  hil_ref output;
  int32_t fill_bytes, fill, piece_count;
  const hil_piece *pieces;
} hil_move;
void hil_rearrange(const void *parameters, uint8_t *arena);

// `exponentials` is indexed by an input's distance below its row's maximum, in Q0.31.
typedef struct {
  hil_ref input, output;
  int32_t rows, depth, output_bits;
  const int32_t *exponentials;
} hil_normalise;
void hil_softmax(const void *parameters, uint8_t *arena);

// `table` is indexed by the input plus 128.
typedef struct {
  hil_ref input, output;
  int32_t count;
  const int8_t *table;
} hil_table;
void hil_lookup(const void *parameters, uint8_t *arena);

typedef enum { HIL_INT8, HIL_UINT8, HIL_INT16, HIL_INT32 } hil_integer;

typedef struct {
  hil_ref input, output, state;
  int32_t batches, depth, units, rank, memory, input_zero_point, state_zero_point;
  hil_integer state_type;
  const int8_t *feature_weights;
  const void *time_weights;
  const int32_t *biases;
  hil_scale feature_scale, scale;
  hil_range range;
} hil_recurrent;
void hil_svdf(const void *parameters, uint8_t *arena);

// `step` is the integer side's scale where the other side is float; `scale` is for two integers.
typedef struct {
  hil_ref input, output;
  int32_t count, input_zero_point;
  hil_integer input_type, output_type;
  float step;
  hil_scale scale;
  hil_range range;
} hil_convert;
void hil_quantize(const void *parameters, uint8_t *arena);
void hil_requantize(const void *parameters, uint8_t *arena);
void hil_dequantize(const void *parameters, uint8_t *arena);

// CAST, from an integer and from a float. Only the count and the types are used.
void hil_cast(const void *parameters, uint8_t *arena);
void hil_truncate(const void *parameters, uint8_t *arena);

// The range that a float result is clamped to.
typedef struct {
  float min, max;
} hil_bounds;

// What a sum of products is made of, and how it becomes an output. Floats use only `float_biases`
// and `bounds`. A sum that `is_wide` has 64 bits, and is rescaled by a multiplier of 16.
typedef struct {
  hil_ref input, weights, output, float_biases;
  int32_t input_zero_point, weight_zero_point, channels, depth;
  const int64_t *biases;
  const hil_scale *scales;
  int32_t scale_step;
  bool is_wide;
  hil_range range;
  hil_bounds bounds;
} hil_products;

// Plain, depthwise and transposed convolutions. The steps are those of the weights.
typedef struct {
  hil_products products;
  hil_axis y, x;
  int32_t batches, input_channels, group_size, channel_step, tap_step;
  bool is_transposed;
} hil_convolution;
void hil_convolve_float(const void *parameters, uint8_t *arena);
void hil_convolve_int8(const void *parameters, uint8_t *arena);
void hil_convolve_int16(const void *parameters, uint8_t *arena);

// The walk visits the first input and weight of each output, and `step` leads to the next ones.
typedef struct {
  hil_products products;
  hil_walk walk;
  int32_t step[2];
} hil_matmul;
void hil_matmul_float(const void *parameters, uint8_t *arena);
void hil_matmul_int8(const void *parameters, uint8_t *arena);
void hil_matmul_int16(const void *parameters, uint8_t *arena);
void hil_matmul_int16_by_int16(const void *parameters, uint8_t *arena);

typedef struct {
  hil_pool pool;
  hil_bounds bounds;
} hil_pooling;
void hil_pool_float(const void *parameters, uint8_t *arena);
void hil_pool_int16(const void *parameters, uint8_t *arena);

// A float sum is divided by `divisor`. With `wants_index`, an extreme's position is the output.
typedef enum { HIL_SUM, HIL_LARGEST, HIL_SMALLEST } hil_reducer;
typedef struct {
  hil_reduce reduce;
  hil_reducer reducer;
  hil_integer type;
  bool wants_index;
  float divisor;
} hil_reduction;
void hil_reduce_float(const void *parameters, uint8_t *arena);
void hil_reduce_integer(const void *parameters, uint8_t *arena);

// The outcomes for which a comparison is true.
enum { HIL_LESS = 1, HIL_EQUAL = 2, HIL_GREATER = 4, HIL_UNORDERED = 8 };

// `function` gets the inputs less their zero points. A sum scales them up by `headroom` first.
typedef struct hil_pairs hil_pairs;
typedef int32_t hil_integer_function(const hil_pairs *pairs, int32_t a, int32_t b);
struct hil_pairs {
  hil_binary binary;
  hil_integer types[2], output_type;
  int32_t headroom, outcomes;
  hil_integer_function *function;
};
void hil_pairwise_integer(const void *parameters, uint8_t *arena);
hil_integer_function hil_scaled_add, hil_scaled_sub, hil_scaled_mul, hil_scaled_div,
    hil_scaled_squared_difference, hil_scaled_prelu, hil_scaled_compare, hil_plain_add,
    hil_plain_sub, hil_plain_mul, hil_plain_div, hil_plain_maximum, hil_plain_minimum,
    hil_plain_compare;

typedef float hil_float_function(float a, float b);
typedef struct {
  hil_ref inputs[2], output;
  hil_walk walk;
  hil_float_function *function;
  hil_bounds bounds;
  int32_t outcomes;
} hil_float_pairs;
void hil_pairwise_float(const void *parameters, uint8_t *arena);
void hil_compare_float(const void *parameters, uint8_t *arena);
hil_float_function hil_float_add, hil_float_sub, hil_float_mul, hil_float_div,
    hil_float_squared_difference, hil_float_prelu, hil_float_maximum, hil_float_minimum;

typedef float hil_float_curve(float x);
typedef struct {
  hil_ref input, output;
  int32_t count;
  hil_float_curve *function;
} hil_float_map;
void hil_map_float(const void *parameters, uint8_t *arena);
hil_float_curve hil_float_abs, hil_float_ceil, hil_float_elu, hil_float_exp, hil_float_floor,
    hil_float_hard_swish, hil_float_log, hil_float_logistic, hil_float_neg, hil_float_relu,
    hil_float_relu6, hil_float_round, hil_float_rsqrt, hil_float_sqrt, hil_float_square,
    hil_float_tanh;

// An int16 logistic or tanh. (x * multiplier) >> shift counts in steps of 1 / (3 * 4096), and
// `table` is the logistic in Q0.16 at 256 steps of 1/24.
typedef struct {
  const uint16_t *table;
  int32_t multiplier, shift;
  bool is_tanh;
} hil_sigmoid;
typedef struct {
  hil_ref input, output;
  int32_t count;
  hil_sigmoid sigmoid;
} hil_sigmoid_map;
void hil_map_sigmoid(const void *parameters, uint8_t *arena);

// The int16 softmax has tables of 513 values in Q0.15: exp over [-10, 0], and 1 / x over [1, 2].
typedef struct {
  hil_ref input, output;
  int32_t rows, depth;
  float beta;
  hil_scale scale;
  const int16_t *exponentials, *reciprocals;
} hil_rows;
void hil_softmax_int16(const void *parameters, uint8_t *arena);
void hil_softmax_float(const void *parameters, uint8_t *arena);
void hil_log_softmax_float(const void *parameters, uint8_t *arena);
void hil_l2_normalization_float(const void *parameters, uint8_t *arena);

// Where an output row or column lies between two of the input's, in 1,024ths and as a float.
typedef struct {
  int32_t low, high, share;
  float float_share;
} hil_between;
typedef struct {
  hil_ref input, output;
  struct {
    int32_t input, output;
    const hil_between *places;
  } y, x;
  int32_t batches, pixel_bytes;
} hil_resize;
void hil_resize_nearest(const void *parameters, uint8_t *arena);
void hil_resize_bilinear_int8(const void *parameters, uint8_t *arena);
void hil_resize_bilinear_float(const void *parameters, uint8_t *arena);

// From each of `blocks` blocks of `slices` slices, takes those that the `count` indices name.
typedef struct {
  hil_ref input, indices, output;
  int32_t blocks, slices, slice_bytes, count;
} hil_selection;
void hil_gather(const void *parameters, uint8_t *arena);

// The pairs are for the input and the hidden state. The gates are input, forget, cell and output.
typedef struct {
  hil_ref weights[2], biases;
  hil_scale scales[2];
} hil_gate;
typedef struct {
  hil_ref input, output, hidden, cell;
  int32_t batches, steps, depth, units;
  bool is_time_major;
  hil_gate gates[4];
  float float_clip;
  int32_t zero_points[2];
  const uint16_t *table;
  int32_t cell_multiplier, cell_shift;
  hil_scale forget_scale, update_scale, hidden_scale;
  hil_range cell_range, range;
} hil_lstm;
void hil_lstm_float(const void *parameters, uint8_t *arena);
void hil_lstm_int8(const void *parameters, uint8_t *arena);
void hil_lstm_int16(const void *parameters, uint8_t *arena);

typedef struct {
  hil_ref input, output, state, feature_weights, time_weights, biases;
  int32_t batches, depth, units, rank, memory;
  hil_bounds bounds;
} hil_float_recurrent;
void hil_svdf_float(const void *parameters, uint8_t *arena);

// A WHILE runs `entry`, and then `body` for as long as `condition` leaves `proceed` true.
typedef struct {
  void (*kernel)(const void *parameters, uint8_t *arena);
  const void *parameters;
} hil_call;
typedef struct {
  int32_t count;
  const hil_call *calls;
} hil_block;
typedef struct {
  hil_block entry, condition, body;
  hil_ref proceed;
} hil_loop;
void hil_while(const void *parameters, uint8_t *arena);
