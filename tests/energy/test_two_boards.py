"""Energy is held only to that of the same device. The meters' traces are synthetic."""

import pytest

from hil import run_benchmark
from hil.config.benchmark import Tuning, load_benchmark
from hil.config.job import Job
from hil.config.project import Project
from hil.devices.links.discovery import UsbPort
from hil.farm.pool import Farm
from hil.gate.baseline import Baseline
from hil.gate.judge import Side, judge_sides
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.measure import metered
from hil.measure.dialects import Measured
from support.results import measured, verdicts
from support.running import small_graph
from support.traces import energy


def test_a_job_goes_to_the_baselines_device_and_no_other_turns_it_red(project, monkeypatch):
    draws = {"hungry": 33, "frugal": 30}
    monkeypatch.setattr(
        "hil.measure.dialects.harness.measure_energy",
        lambda job, harness, latency: energy(draws[harness.device.name]),
    )
    project.add_model("small", small_graph(), "samples = 1")
    project.write("hil.toml", "".join(f'devices.{x}.board = "mps2-an386"\n' for x in draws))

    def run(**options):
        result = run_benchmark(project.root / "suites/small", "mps2-an386", **options)
        return result.device, result.verdicts[Metric.ENERGY]

    run(tags=["frugal"], update_baseline=True)
    device, verdict = run(tags=["hungry"])
    assert (device, verdict.status) == ("hungry", Status.NOT_COMPARABLE)
    assert "the baseline was measured on frugal, and this run on hungry" in verdict.summary
    draws["frugal"] = 31.5
    device, verdict = run()
    assert device == "frugal"
    assert verdict.summary.startswith("energy regressed 5.0% (300 -> 315 uJ")


@pytest.fixture
def drawn(project, monkeypatch):
    """Measure on the device nrf-1, which has this serial number and is leased by that name."""
    project.add_model("small", small_graph())

    def run(mw, serial, leased="nrf-1", more=""):
        project.write(
            "hil.toml", f'devices.nrf-1 = {{ board = "nrf52840dk", serial = "{serial}" }}\n{more}'
        )
        ports = [UsbPort("/dev/ttyACM0", "1366:1015", serial)]
        monkeypatch.setattr("hil.devices.links.discovery.usb_ports", lambda: ports)
        target = Project.find(project.root).target("nrf52840dk", None)
        job = Job(load_benchmark(project.root / "suites/small"), target)
        found = Measured(measured().with_energy(energy(mw)))
        return job, metered.with_device(Farm(probe=serial), job, found, leased).measurement

    return run


def test_a_device_is_known_by_its_serial_number_however_it_is_chosen(drawn):
    _, before = drawn(30, "683001")
    _, by_probe = drawn(33, "683001", leased="683001")
    assert verdicts(by_probe, before)[Metric.ENERGY].status is Status.REGRESSED
    for leased in ("nrf-1", "683002"):
        _, replaced = drawn(33, "683002", leased)
        assert "on nrf-1 (683002)" in verdicts(replaced, before)[Metric.ENERGY].summary

    sides = Side(before), Side(replaced.changed(board="another kind"))
    assert judge_sides(*sides, Tuning().tolerance)[Metric.ENERGY].status is Status.REGRESSED


def test_labgrid_is_never_asked_for_the_baselines_device(drawn):
    job, before = drawn(30, "683001")
    assert metered.preferred_device(job, Baseline.of(before)) == "nrf-1"
    drawn(30, "683001", more='devices.lab = { board = "nrf52840dk", labgrid = { board = "nrf" } }')
    assert metered.preferred_device(job, Baseline.of(before)) == ""
