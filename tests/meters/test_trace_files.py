"""Traces as CSV, and the command that writes one."""

import math
import random
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.devices.meters.instrument import Bench
from hil.devices.meters.meter import Marking
from hil.devices.meters.table import driver_of, meter_settings
from hil.devices.meters.trace_file import Reading, read_trace
from hil.energy.trace import energy_of
from hil.errors import FarmError, InputError
from hil.targets.power import BoardPower

HEADING = "time (s),current (mA),marker\n"


def rows(form="{s:.3f},{ma},{on}", without=()):
    """Give five windows of 0.2 s at 12.5 mA, which at 2 V is 5,000 uJ each."""
    lines = []
    for at in (at for at in range(1550) if at not in without):
        on = int(at % 300 >= 100)
        ma = 12.5 if on else 1.5
        lines.append(form.format(s=at / 1000, ms=at, ma=ma, ua=1000 * ma, a=ma / 1000, on=on))
    return "\n".join(lines) + "\n"


def microjoules(text, marking=Marking.LEVEL, **keys):
    trace = read_trace(text, marking, Reading(**{"volts": 2.0} | keys), "scope")
    return energy_of(trace, [1] * 5, [0.2] * 5).microjoules


SAVED = {
    "plain": (HEADING + rows(), {}),
    "nordic": ("Timestamp(ms),Current(uA),D0,D1\n" + rows("{ms},{ua},{on},1"), {}),
    "no units": (
        "#time,current,voltage,gpi0\n" + rows("{s},{a},2,{on}"),
        {"unit": "A", "volts": 9},
    ),
    "german": (
        "Messung 3\r\n\r\nTIME [S];Current [\xb5A];Marker\r\n"
        + rows("{s};{ua};{on}\r").replace(".", ","),
        {},
    ),
    "quoted commas": (HEADING + rows('"{s}"|"{ma}"|{on}').replace(".", ",").replace("|", ","), {}),
    "units below": (
        "Time\tCurrent\tCh B\n(ms)\t(mA)\t(V)\n" + rows("{ms}\t{ma}\t{on}.1"),
        {"marker": "ch b"},
    ),
    "power": (
        "marker, power_mW, t_ms\n" + rows("{on}, {ma}, {ms}").replace("12.5", "25"),
        {"volts": None},
    ),
    "units twice": (HEADING + "s,mA,-\n" + rows(), {}),
    "cut off": (HEADING + rows() + "\n,,\n1.55", {}),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_same_energy(form):
    text, keys = SAVED[form]
    assert microjoules(text, **keys) == pytest.approx(5000)


def test_pulses_are_read():
    lines = (f"{at},12.5,{int(at % 300 not in (1, 201))}\n" for at in range(1500))
    text = "t (ms),I (mA),marker\n" + "".join(lines)
    assert microjoules(text, Marking.PULSES) == pytest.approx(5000)


WRONG = {
    "dropped 3 samples": (HEADING + rows(without=(150, 151, 700)), {}),
    "dropped 1 sample,": (HEADING + rows().replace("0.150,12.5", "0.150,"), {}),
    "clipped": (HEADING + rows(), {"max_amps": 0.0125}),
    "no marker": (HEADING + rows("{s},{ma},0.0{on}"), {}),
    "has no unit": ("time,current,marker\n" + rows(), {}),
    "not a unit of current": ("time,current (mV),marker\n" + rows(), {}),
    "no voltage": (HEADING + rows(), {"volts": None}),
    "its supply is 3300 V": ("time,i (mA),marker,voltage\n" + rows("{s},{ma},{on},3300"), {}),
    "line 152: 'OVLD'": (HEADING + rows().replace("0.150,12.5", "0.150,OVLD"), {}),
    "line 3: the time does not go forward": (HEADING + rows("{s:.2f},{ma},{on}"), {}),
    "line 152: it has no time": (HEADING + rows().replace("0.150,", ","), {}),
    "is empty": (HEADING + rows("{s},{ma},"), {}),
    "more cells": (HEADING + rows().replace(".", ","), {}),
    "thousands": ("t;i uA;marker\n0;999;0\n1;1,250;0\n", {}),
    "could both be the marker": ("t,i mA,d0,sync\n", {}),
    "no column is called marker": ("t,i mA\n" + rows("{s},{ma}"), {}),
    "no samples": (HEADING, {}),
    "no line has headings": (rows(), {}),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_doubtful_trace_names_its_cause(message):
    text, keys = WRONG[message]
    with pytest.raises((FarmError, InputError), match=message):
        microjoules(text, **keys)


def noisy(form, top=math.inf, digits=3):
    """Give five windows at about 12.5 mA from a supply that wavers, clipped at `top` mA."""
    rng, lines = random.Random(0), []
    for at in range(1550):
        on, volts = int(at % 300 >= 100), round(rng.gauss(2, 0.002), 4)
        ma = round(min(rng.gauss(12.5 if on else 1.5, 0.5), top), digits)
        lines.append(form.format(ms=at, ma=ma, v=volts, mw=ma * volts, steady=2 * ma, on=on))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("t ms,i mA,u,marker", "{ms},{ma},{v},{on}"),
        ("t ms,i mA,p mW,marker", "{ms},{ma},{mw},{on}"),
        ("t ms,p mW,marker", "{ms},{steady},{on}"),
    ],
)
def test_a_flat_top_shows_clipping_where_the_range_is_not_given(heading, form):
    unknown = {"max_amps": math.inf, "volts": None}
    for digits in (3, 1, 0):
        text = f"{heading}\n{noisy(form, digits=digits)}"
        assert microjoules(text, **unknown) == pytest.approx(5000, rel=0.01)
    for top in (10, 12.5, 13.5):
        with pytest.raises(InputError, match="sit flat at their maximum"):
            microjoules(f"{heading}\n{noisy(form, top)}", **unknown)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.sampled_from(["", HEADING, HEADING + "0,1,0\n"]), st.text('01.,;"-e\n\r\0 inf', max_size=30)
)
def test_any_text_is_read_or_refused(start, rest):
    with pytest.raises((FarmError, InputError)):
        microjoules(start + rest)


RECORDER = """
import shutil, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print("sampling", file=sys.stderr, flush=True)
    time.sleep(float(sys.argv[1]))
except KeyboardInterrupt:
    pass
if sys.argv[2] == "fail":
    sys.exit("the probe is on fire")
if sys.argv[2] != "nothing":
    with open(1 if sys.argv[2] == "-" else sys.argv[2], "w") as out:
        out.write(open("saved.csv").read())
"""


def record(root, *arguments, **keys):
    (root / "saved.csv").write_text(HEADING + rows())
    command = [sys.executable, "-Sc", RECORDER, *arguments]
    table = {"kind": "command", "command": command, "volts": 2, "ready": "sampling", **keys}
    meter = driver_of(meter_settings(table), Bench("board", BoardPower(), root))
    with meter.capture(meter.marking) as trace:
        time.sleep(0.01)
    return energy_of(trace(), [1] * 5)


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [(("60", "{trace}"), {}), (("60", "-"), {}), (("1.2", "{trace}"), {"stop": "wait"})],
)
def test_a_command_records_for_as_long_as_the_work_lasts(tmp_path, arguments, keys):
    assert record(tmp_path, *arguments, **keys).microjoules == pytest.approx(5000)


@pytest.mark.parametrize(
    ("arguments", "keys", "message"),
    [
        (("60", "fail"), {}, r"(?s)ended with status 1\..*on fire"),
        (("0", "-"), {"ready": None, "warm_up": 30}, "before the work"),
        (("60", "nothing", "{trace}"), {}, "wrote no trace"),
        (("60", "-"), {"ready": "armed", "timeout": 0.2}, "did not print 'armed'"),
        (("60", "-"), {"volts": None}, "the trace of python.*no voltage"),
    ],
)
def test_a_command_that_fails_is_a_farm_error(tmp_path, arguments, keys, message):
    with pytest.raises(FarmError, match=message):
        record(tmp_path, *arguments, **keys)
