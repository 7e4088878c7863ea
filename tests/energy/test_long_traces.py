"""A long trace is read in pieces."""

import json
import tracemalloc

import numpy as np
import pytest

from hil.cli import main
from hil.devices.meters import trace_file
from hil.devices.meters.meter import Marking
from hil.energy import trace
from hil.errors import FarmError, InputError
from hil.logs.mlperf import read_trace

RESULTS = """\
Performance results for window 1:
  # Inferences : 100
  Runtime      : 10.0 sec.
  Throughput   : 10.0 inf./sec.
"""


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_runners_trace_is_never_in_memory_whole(tmp_path):
    rate, path = 1_000_000, tmp_path / "trace1-energy.bin"
    path.write_bytes(b"\1" + np.float32(rate).tobytes() + np.full(12 * rate, 0.01, "<f4").tobytes())
    with path.open("rb") as file:
        stamps = json.dumps([1, 11]).encode()
        energy, peak = peak_bytes(lambda: read_trace(RESULTS, file, stamps))
    assert energy.microjoules == pytest.approx(1000)
    assert peak < path.stat().st_size / 4


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(trace_file, "_BLOCK_CHARACTERS", 10_000)
    for module in (trace, trace_file):
        monkeypatch.setattr(module, "PIECE", 500)


def read(source):
    return trace_file.read_trace(source, Marking.LEVEL, trace_file.Reading(volts=2), "scope")


def table(count):
    rows = (f"{at};{100 + 800 * (at % 2000 >= 1000)};{at // 1000 % 2}\n" for at in range(count))
    return "t (ms);i (uA);marker\n" + "".join(rows)


def test_a_table_is_never_in_memory_whole(tmp_path, small_pieces):
    read(table(10))
    (path := tmp_path / "trace.csv").write_text(table(101_000))
    found, peak = peak_bytes(lambda: read(path))
    energy = trace.energy_of(found, [1] * 50)
    assert (energy.microjoules, energy.power.idle_mw) == (pytest.approx(1800), 0.2)
    assert peak < path.stat().st_size


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("2000;1,250;", "line 2002: '1,250' .* thousands"),
        ("1999;100;", "line 2002: the time does not go forward"),
    ],
)
def test_a_doubt_that_spans_pieces_is_found(small_pieces, new, message):
    with pytest.raises(InputError, match=message):
        read(table(3000).replace("2000;100;", new))


def test_a_lack_of_memory_is_the_machines_fault(tmp_path, monkeypatch, capsys):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr(trace.FileSamples, "__getitem__", exhausted)
    with pytest.raises(FarmError, match="this machine has too little memory to read the trace"):
        read(table(10))
    (tmp_path / "results.txt").write_text(RESULTS)
    (tmp_path / "trace1-energy.bin").write_bytes(bytes(9))
    (tmp_path / "trace1-timestamps.json").write_text("[]")
    assert main(["parse", str(tmp_path)]) == 3
    assert "this machine has too little memory to read" in capsys.readouterr().err
