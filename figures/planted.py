"""Faults to plant in the builtin kernels: the test that must fail, the file, and the edit."""

from typing import NamedTuple


class Fault(NamedTuple):
    kind: str
    file: str
    old: str
    new: str

    @property
    def test(self) -> str:
        others = {"work": "test_latency", "arena": "test_arena", "memory": "test_footprint"}
        return others.get(self.kind, "test_outputs")


POOL = "const hil_pool *pool = parameters;"
PIXEL = "contiguous_pixel(conv, input, weights, length, output);"
DENSE = "const hil_dense *dense = parameters;"


def idle(rounds: int) -> Fault:
    return Fault("work", "pool.c", POOL, f"{POOL} for (volatile int i = 0; i < {rounds}; i++);")


FAULTS = [
    Fault("rounding", "arithmetic.h", "b + (1 << 30)) >> 31", "b) >> 31"),
    Fault("rounding", "arithmetic.h", "(mask >> 1) + (x < 0)", "(mask >> 1)"),
    Fault("rounding", "arithmetic.h", " + ((x & mask) > (mask >> 1) + (x < 0))", " + 0 * mask"),
    Fault("rounding", "pool.c", "(sum > 0 ? count : -count) / 2", "0"),
    Fault("rounding", "pool.c", "(sum > 0 ? count : -count) / 2", "count / 2"),
    Fault("rounding", "quantize.c", " + (rest >= 0.5f)", ""),
    Fault("rounding", "softmax.c", "step < 3", "step < 1"),
    Fault("rounding", "softmax.c", "rounded_shift(share, bits)", "share >> bits"),
    Fault("rounding", "elementwise.c", "HEADROOM (1 << 20)", "HEADROOM ((1 << 20) - 4096)"),
    Fault("offset", "arithmetic.h", "(*input++ - zero_point)", "(*input++ + zero_point)"),
    Fault("offset", "arithmetic.h", "biases[channel]", "biases[0]"),
    Fault("offset", "arithmetic.h", "channel * filter->scale_step", "0"),
    Fault("offset", "conv.c", "(*in - conv->input_zero_point)", "*in"),
    Fault("offset", "conv.c", "input += depth;", ""),
    Fault("offset", "elementwise.c", "- binary->zero_points[1]", "- binary->zero_points[0]"),
    Fault("offset", "elementwise.c", "input[at] + 128", "(input[at] + 127) & 255"),
    Fault("offset", "mean.c", "sum = mean->bias", "sum = 0"),
    Fault("offset", "svdf.c", "(value - zero_point)", "value"),
    Fault("offset", "quantize.c", "at) - convert->input_zero_point", "at)"),
    Fault("padding", "indexing.h", " - axis->padding", ""),
    Fault("padding", "indexing.h", ">= axis->input", "> axis->input"),
    Fault("padding", "indexing.h", "span.first++;", ""),
    Fault("padding", "pool.c", "count = rows * columns", "count = pool->y.taps * pool->x.taps"),
    Fault("padding", "rearrange.c", "(int8_t)move->fill", "0"),
    Fault("clamping", "arithmetic.h", "x > max ? max : x", "x"),
    Fault("clamping", "arithmetic.h", "range->min, range->max", "INT8_MIN, range->max"),
    Fault("clamping", "arithmetic.h", "range->min, range->max", "range->min, INT8_MAX"),
    Fault("clamping", "pool.c", "clamp(value, pool->range.min, pool->range.max)", "value"),
    Fault("clamping", "softmax.c", "half_range - 1)", "half_range)"),
    Fault("clamping", "svdf.c", "-limit - 1, limit", "-limit / 2, limit / 2"),
    Fault(
        "work", "conv.c", "sum = dot(", "sum = 0; volatile int32_t again = 0; sum = again + dot("
    ),
    Fault("work", "conv.c", PIXEL, PIXEL * 2),
    Fault(
        "work",
        "arithmetic.h",
        "HIL_INLINE int32_t rescale",
        "__attribute__((noinline)) static int32_t rescale",
    ),
    Fault("work", "fully_connected.c", "int32_t sum", "volatile int32_t sum"),
    Fault("arena", "runtime.c", "plan->scratch_bytes}", "plan->scratch_bytes + 16}"),
    Fault("memory", "pool.c", POOL, f"{POOL} volatile char stack[1024]; stack[pool->batches] = 0;"),
    Fault(
        "memory",
        "fully_connected.c",
        DENSE,
        f"{DENSE} static volatile char ram[1024]; ram[dense->units] = 0;",
    ),
    Fault(
        "memory",
        "pool.c",
        POOL,
        f"{POOL} static const char rom[4096] = {{1}}; volatile char c = rom[pool->batches];",
    ),
]

TYPED_FAULTS = [
    Fault("rounding", "arithmetic.h", "(14 - scale.shift)) + 1) >> 1", "(14 - scale.shift))) >> 1"),
    Fault("rounding", "sigmoid.h", "(value + 512) >> 10", "value >> 10"),
    Fault("rounding", "rows.c", "(x % 128) + 64", "(x % 128)"),
    Fault("rounding", "sampling.c", "rounded_shift(sum, 20)", "sum >> 20"),
    Fault("rounding", "curves.c", "x * (1.0f / 6 + x * tail)", "x * (1.0f / 7 + x * tail)"),
    Fault("offset", "products.c", "(b - products->weight_zero_point)", "b"),
    Fault("offset", "pairwise.c", "input_scales[a < 0]", "input_scales[0]"),
    Fault("offset", "reductions.c", "whole > seen->whole", "whole >= seen->whole"),
    Fault("padding", "products.c", "padded = output + axis->padding", "padded = output"),
    Fault("clamping", "lstm.c", "lstm->cell_range.min, lstm->cell_range.max", "-32768, 32767"),
    Fault("state", "runtime.c", "bytes[at] = state->fill", "bytes[at] = 0"),
    Fault("state", "loop.c", "    run(&loop->body, arena);", "{ run(&loop->body, arena); break; }"),
]
"""Faults in the kernels of the other operators and types."""
