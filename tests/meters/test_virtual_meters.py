"""The real drivers, and ppk2lab, against the virtual instruments on a pty."""

import contextlib
import math
import os
import random
import signal
import subprocess
import sys

import pytest

from hil.devices.meters.instrument import Bench, MeterError
from hil.devices.meters.lpm01a import read_stream
from hil.devices.meters.meter import Marking
from hil.devices.meters.ppk2 import overdue_samples
from hil.devices.meters.table import METERS, driver_of, meter_settings
from hil.devices.meters.virtual.sampler import ACTIVE_AMPS, IDLE_AMPS, Faults
from hil.energy.trace import energy_of
from hil.errors import FarmError, InputError, SetUpError
from hil.farm.locks import Slot
from hil.targets.power import BoardPower
from support.marker_pin import MarkerPin
from support.project import wait_until

BOTH = pytest.mark.parametrize("kind", ["ppk2", "lpm01a"])
LIMIT = BoardPower(min_volts=1.8, max_volts=3.0)
HOLDER = """
import sys
from hil.devices.meters.instrument import Bench
from hil.devices.meters.table import driver_of, meter_settings
from hil.farm.locks import Slot
from hil.targets.power import BoardPower

kind, port = sys.argv[1:]
bench = Bench("board", BoardPower(max_volts=3.0), virtual_port=port)
driver = driver_of(meter_settings({"kind": kind, "volts": 1.8}), bench)
with Slot(port).locked("a job"), driver.capture(driver.marking):
    print("sampling", flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def bench(kind, faults=None, **keys):
    settings, pin = meter_settings({"kind": kind, "volts": 1.8, **keys}), MarkerPin()
    with METERS[kind].virtual(settings, pin, faults or Faults()) as virtual:
        driver = driver_of(settings, Bench("board", LIMIT, virtual_port=str(virtual.port)))
        with contextlib.closing(driver):
            yield driver, virtual, pin


def measure(driver, pin, marking=None, **shape):
    with driver.capture(marking or driver.marking) as trace:
        pin.windows(marking or driver.marking, **shape)
    return energy_of(trace(), [10] * 5, [0.25] * 5)


@pytest.mark.parametrize(
    ("kind", "keys"), [("ppk2", {"channel": 7}), ("ppk2", {"mode": "ampere"}), ("lpm01a", {})]
)
def test_a_known_load_gives_its_energy_at_the_inventorys_voltage_alone(kind, keys):
    with bench(kind, **keys) as (driver, virtual, pin):
        energy = measure(driver, pin)
        driver.close()
        wait_until(lambda: len(pin.powered) > 2, 30)
        assert pin.powered == [False, True, False]
    assert energy.microjoules == pytest.approx(1e6 * 1.8 * ACTIVE_AMPS * 0.025, rel=0.005)
    assert energy.power.idle_mw == pytest.approx(1000 * 1.8 * IDLE_AMPS, rel=0.005)
    assert energy.power.is_synthetic
    if "mode" in keys:
        assert (virtual.supplied, virtual.millivolts) == ([], virtual.first_millivolts)
    else:
        assert set(virtual.supplied) == {1800}


@pytest.mark.parametrize(
    ("kind", "faults", "message"),
    [
        ("ppk2", {"drop": 7}, "dropped 7 samples"),
        ("ppk2", {"drop": 64}, "dropped 6[3-5] samples"),
        ("ppk2", {"drop": 64 * 20}, "by the device's timer"),
        ("lpm01a", {"drop": 7}, "dropped 7 samples"),
        ("ppk2", {"load": 200}, "clipped"),
        ("lpm01a", {"load": 6}, "clipped"),
        ("lpm01a", {"load": 10}, "overcurrent"),
        ("ppk2", {"has_marker_wire": False}, "no marker"),
        ("lpm01a", {"has_marker_wire": False}, "no marker"),
        ("ppk2", {"clock": 1.05}, "by the device's timer"),
        ("lpm01a", {"clock": 0.95}, "by the device's timer"),
    ],
)
def test_a_fault_is_a_farm_error_and_no_figure(kind, faults, message):
    with bench(kind, Faults(**faults)) as (driver, _, pin), pytest.raises(FarmError, match=message):
        measure(driver, pin)


@pytest.mark.parametrize("lost", [0, 64, 128])
def test_a_ppk2s_loss_in_every_window_shows_by_this_computers_clock(lost):
    """Blocks of 128 samples come a little late, from a slow kit. Every 100th lacks some."""
    rng, arrivals, received = random.Random(0), [], 0
    for block in range(1, 4400):
        received += 4 * (128 - lost * (block % 100 == 0))
        arrivals.append((1.0005 * block * 128 / 100_000 + rng.uniform(0.001, 0.03), received))
    assert overdue_samples(arrivals) == pytest.approx(43 * lost + 280 * bool(lost), rel=0.05)


@BOTH
def test_a_meter_that_was_unplugged_is_set_up_again_before_it_supplies(kind):
    with bench(kind, Faults(unplug=0.05)) as (driver, virtual, pin):
        with pytest.raises(MeterError, match="failed"):
            measure(driver, pin)
        wait_until(virtual.port.exists, 30)
        assert measure(driver, pin).power.mean_mw == pytest.approx(18, rel=0.005)
    assert set(virtual.supplied) == {1800}


@BOTH
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_output_goes_off_when_hil_is_killed_and_before_the_meter_is_free(kind, ending):
    with bench(kind) as (driver, virtual, pin):
        command = [sys.executable, "-c", HOLDER, kind, str(virtual.port)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, process_group=0, **pipes) as job:
            assert job.stdout.readline() == b"sampling\n"
            assert virtual.is_on
            os.killpg(job.pid, ending)
            job.wait()

        def is_free():
            with Slot(str(virtual.port)).locked("the next job") as is_ours:
                return is_ours

        assert wait_until(is_free, 30)
        assert not virtual.is_on
        assert measure(driver, pin).power.mean_mw == pytest.approx(18, rel=0.005)


def test_an_lpm01a_measures_again_after_an_overcurrent():
    with bench("lpm01a", Faults(load=10)) as (driver, virtual, pin):
        with pytest.raises(FarmError, match="overcurrent"):
            measure(driver, pin)
        assert (virtual.error, virtual.is_on) == ("", False)
        virtual.faults.load = 1
        virtual.error = "an overcurrent under another program"
        assert measure(driver, pin).power.mean_mw == pytest.approx(18, rel=0.005)


def test_an_lpm01a_whose_firmware_cannot_switch_its_output_is_refused():
    with bench("lpm01a") as (driver, virtual, _):
        virtual.version = (1, 0, 1)
        with pytest.raises(SetUpError, match=r"firmware 1\.0\.1 .* Upgrade it to 1\.0\.2"):
            driver.connect()
        assert not virtual.supplied


@BOTH
def test_a_meter_that_keeps_a_higher_voltage_is_not_switched_on(kind):
    with bench(kind, Faults(ignores_volts=True)) as (driver, virtual, pin):
        with pytest.raises(MeterError, match=r"output (stays|is) off"):
            driver.connect()
        assert (virtual.supplied, pin.powered) == ([], [False])


@BOTH
@pytest.mark.parametrize("volts", [3.1, 1.79, 3000, math.nan, -1.8])
def test_the_driver_checks_the_voltage_again(kind, volts):
    settings = meter_settings({"kind": kind, "volts": 1.8}).changed(volts=volts)
    with pytest.raises(InputError, match=" V"):
        driver_of(settings, Bench("board", LIMIT, virtual_port="unopened")).connect()


@BOTH
def test_a_virtual_meter_is_refused_on_a_real_board(kind):
    with bench(kind) as (_, virtual, _):
        settings = virtual.settings.changed(url=str(virtual.port))
        with pytest.raises(SetUpError, match="is virtual, so it cannot measure a real board"):
            driver_of(settings, Bench("board", LIMIT)).connect()
        assert not virtual.supplied


def test_a_ppk2_reads_long_pulses_and_says_that_it_misses_mlperfs():
    with bench("ppk2") as (driver, _, pin):
        assert len(measure(driver, pin, Marking.PULSES, pulse=20e-6).windows) == 5
        with pytest.raises(FarmError, match=r"misses shorter pulses|edges? of the marker"):
            measure(driver, pin, Marking.PULSES)


def test_an_lpm01a_cannot_read_a_level():
    with bench("lpm01a") as (driver, _, pin), pytest.raises(SetUpError, match="only the falls"):
        measure(driver, pin, Marking.LEVEL)


def test_a_damaged_line_of_an_lpm01a_is_a_lost_sample():
    trace = read_stream(b"\x001800-08\r\n18\xb00-08\r\nevent 00 ris\r\n1800-08\r\nend\r\n", 1.8)
    assert trace.watts.tolist() == pytest.approx([0.018, math.nan, 0.018], nan_ok=True)
    assert trace.edges == [0.002]
    with pytest.raises(FarmError, match="overflowed"):
        read_stream(b"TimeStamp: 001s 000ms, buff 100%\r\n", 1.8)
