"""Benchmarks whose models are C functions."""

from hil import run_benchmark

FOUR_TO_TWO = """
inputs = [{ type = "float32", shape = [4] }]
outputs = [{ type = "float32", shape = [2] }]
"""

NET = """
#include <math.h>
void predict(const void *in, void *out) {
  const float *x = in;
  float *y = out;
  y[0] = tanhf(x[0] + x[1]);
  y[1] = exp(x[2] * 1.5) / x[3];
}
"""

REFERENCE = """
import numpy as np
def predict(x):
    return [np.tanh(x[0] + x[1]), np.exp(x[2] * 1.5) / x[3]]
"""


def add_function(project, source=NET, keys=FOUR_TO_TWO, reference=REFERENCE, name="net", top=""):
    """Write a benchmark. `keys` go into its [model] table, and `top` before it."""
    file = "net.cc" if "std::" in source else "net.c"
    project.write(f"suites/{name}/{file}", source)
    if reference:
        project.write(f"suites/{name}/reference.py", reference)
        keys = f'reference = "reference.py:predict"\n{keys}'
    table = f'[model]\nsources = ["{file}"]\nfunction = "predict"\n{keys}'
    project.write(f"suites/{name}/benchmark.toml", f"{top}\n{table}")


def run(project, name="net", board=None, **options):
    (project.root / "hil.toml").touch()
    return run_benchmark(project.root / "suites" / name, board, virtual=True, **options)


def recorded(project, name="net", board=None, **options):
    result = run(project, name, board, update_baseline=True, **options)
    assert (result.failure, result.refusal) == (None, ""), result.failure or result.refusal
    return result.measurement


def told(result, metric):
    """Return a verdict's whole text."""
    assert result.failure is None
    return result.message(result.verdicts[metric])
