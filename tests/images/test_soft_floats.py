"""The Xtensa port's floats and doubles, compiled for this computer and held against its own."""

import ctypes
import operator
import subprocess
import sys

import numpy as np
import pytest

from hil.system.paths import SHIPPED

COUNT = 20_000
KINDS = {"sf": (np.float32, np.uint32), "df": (np.float64, np.uint64)}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ieee")
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O1", "-fPIC", "-shared", "-nostdlib"]
    source = SHIPPED / "firmware/arch/xtensa/ieee.c"
    subprocess.run([*compiler, source, "-o", folder / "ieee.so"], check=True)
    return ctypes.CDLL(str(folder / "ieee.so"))


def numbers(kind, seed):
    """Return any bits, everyday numbers, numbers with few digits, and the edges of the range."""
    (real, bits), rng = KINDS[kind], np.random.default_rng(seed)
    info = np.finfo(real)
    edges = [0, np.inf, np.nan, 1, 1 + info.eps, info.max, info.tiny, info.smallest_subnormal]
    with np.errstate(all="ignore"):
        parts = [
            rng.integers(np.iinfo(bits).max, size=COUNT, dtype=bits).view(real),
            rng.normal(size=COUNT).astype(real),
            (rng.integers(-99, 99, COUNT) * 2.0 ** rng.integers(-60, 60, COUNT)).astype(real),
            (rng.normal(size=COUNT) * info.tiny).astype(real),
            (rng.choice(edges, COUNT) * rng.choice([-1, 1], COUNT)).astype(real),
        ]
    return rng.permutation(np.concatenate(parts))[:COUNT]


def call(library, name, result, *arrays):
    """Call a routine on each row. Floats go in and come out as their bits."""

    def integer(kind):
        return np.dtype(np.dtype(kind).str.replace("f", "u"))

    routine = getattr(library, name)
    routine.restype = np.ctypeslib.as_ctypes_type(integer(result))
    routine.argtypes = [np.ctypeslib.as_ctypes_type(integer(x.dtype)) for x in arrays]
    columns = (x.view(integer(x.dtype)).tolist() for x in arrays)
    return np.array(list(map(routine, *columns)), integer(result)).view(result)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_arithmetic_rounds_as_ieee_754_says(library, name, kind):
    x, y = numbers(kind, 1), numbers(kind, 2)
    with np.errstate(all="ignore"):
        want = getattr(operator, name)(x, y)
    assert_same(call(library, f"__{name[-3:]}{kind}3", x.dtype, x, y), want)


@pytest.mark.parametrize("kind", KINDS)
def test_conversions_round_as_c_says(library, kind):
    x, rng = numbers(kind, 3), np.random.default_rng(4)
    name, other = ("__extendsfdf2", np.float64) if kind == "sf" else ("__truncdfsf2", np.float32)
    with np.errstate(all="ignore"):
        assert_same(call(library, name, other, x), x.astype(other))
    for sign, integer in (("", np.int32), ("un", np.uint32)):
        info = np.iinfo(integer)
        whole = rng.integers(info.min, info.max, COUNT) >> rng.integers(32, size=COUNT)
        whole = whole.astype(integer)
        assert_same(call(library, f"__float{sign}si{kind}", x.dtype, whole), whole.astype(x.dtype))
        fits = x[(x >= info.min) & (x < info.max)]
        name = f"__fix{sign and 'uns'}{kind}si"
        assert_same(call(library, name, integer, fits), fits.astype(integer))
