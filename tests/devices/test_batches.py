"""Samples in batches and on several emulators give what they give one by one."""

import functools
import threading

import pytest

from hil import FarmError, SubjectError
from hil.devices.device import Device
from hil.devices.protocols import batches
from hil.devices.protocols.boot import boot
from hil.logs.harness import parse_harness_log
from hil.models.seeded import seeded_input
from support import layers
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.running import running

COUNT = 60


@pytest.fixture
def model(tmp_path):
    """It has two inputs and two outputs of sizes that are no multiples of four, and has state."""
    g = Graph(1)
    layers.dense(g, g.input([1, 7]), units=3)
    layers.ALONE["SVDF"](g)
    return g.save(tmp_path / "odd.tflite")


def infer_all(device, count=COUNT):
    reads = [functools.partial(seeded_input, device.image.model, seed) for seed in range(count)]
    return batches.infer_all(device, reads, lambda done, total: None)


def one_by_one(model, count=COUNT):
    with running(model, "host") as wheel:
        inputs = (seeded_input(wheel.image.model, seed) for seed in range(count))
        return [tuple(wheel.infer_bytes(content)) for content in inputs]


@pytest.mark.parametrize("board", ["mps2-an386", "host"])
@pytest.mark.parametrize("cores", [1, 3])
def test_outputs_and_the_log_are_those_of_single_samples(model, board, cores, monkeypatch):
    monkeypatch.setattr(Device, "start_seconds", 1e-6)
    monkeypatch.setattr(batches, "MOST_SAMPLES", 7)
    monkeypatch.setattr(batches, "idle_cores", lambda: cores)
    with running(model, board) as device:
        outputs, log = infer_all(device), bytes(device.log)
    assert outputs == one_by_one(model)
    assert (log.count(b"verb=infer"), log.count(b"verb=reserve")) == (1, cores)
    logged = parse_harness_log(log).outputs.groupby("sample")["data"].agg(tuple)
    assert logged.tolist() == outputs


@pytest.mark.parametrize(
    ("board", "is_flashed"),
    [
        ("esp32s3", False),
        ("nrf52840dk", False),
        pytest.param("pico2", True, marks=pytest.mark.slow),
    ],
)
def test_a_second_twin_takes_samples_and_is_kept_for_the_next_pass(
    model, board, is_flashed, monkeypatch
):
    started = []

    def boot_second(*given):
        started.append(boot(*given))
        has_started.set()
        return started[-1]

    has_started = threading.Event()
    monkeypatch.setattr(batches, "boot", boot_second)
    monkeypatch.setattr(batches, "idle_cores", lambda: 2)
    monkeypatch.setattr(batches, "MOST_SAMPLES", 4)
    with running(model, board) as device:
        if not is_flashed:
            # On a loaded machine a twin can take longer than a chip to say what it holds.
            monkeypatch.setattr("hil.devices.protocols.boot.GLANCE_TIMEOUT", 30)
        device.device.start_seconds = 1e-6
        reads = [functools.partial(seeded_input, device.image.model, at) for at in range(200)]
        # The first twin waits, or it would take every sample while the second is flashed.
        outputs = batches.infer_all(device, reads, lambda done, total: has_started.wait(120))
        assert device.device.ready_siblings() == 1
        device.release()
        has_started.clear()
        again = batches.infer_all(device, reads[::-1], lambda done, total: has_started.wait(120))
    assert outputs == again[::-1] == one_by_one(model, 200)
    assert started[0].device.bridge is started[1].device.bridge
    for second in started:
        assert (second.was_loaded, b"verb=batch" in second.log) == (is_flashed, True)


def test_an_earlier_harness_gets_its_samples_one_by_one(project, model):
    project.plant("firmware/harness/harness.c", '"reserve"))', '"other"))')
    with running(model, root=project.root) as device:
        assert infer_all(device) == one_by_one(model)


def test_a_link_that_damages_every_long_reply_still_gives_every_output(project, model):
    spoil = "static unsigned sent; UART_DATA = ++sent % 787 ? byte : byte ^ 0x80;"
    project.plant("boards/mps2-an386/port.c", "UART_DATA = byte;", spoil)
    with running(model, root=project.root) as device:
        assert (infer_all(device, 300), device.retries > 0) == (one_by_one(model, 300), True)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("*(volatile int *)0xF0000000 = 1;", SubjectError, "bus fault .* in hil_runtime_invoke"),
        ("for (;;) { void hil_port_write(uint8_t); hil_port_write('.'); }", FarmError, "hang"),
    ],
)
@pytest.mark.parametrize("cores", [1, 2])
def test_a_fault_in_a_batch_is_named_on_whichever_emulator_has_it(
    project, model, monkeypatch, code, error, message, cores
):
    monkeypatch.setattr(Device, "start_seconds", 1e-6)
    monkeypatch.setattr(batches, "idle_cores", lambda: cores)
    project.plant(RUNTIME, INVOKE, f"{INVOKE} static int n; if (++n == 20) {{ {code} }}")
    with running(model, root=project.root) as device:
        if message == "hang":
            device.timeout = 1
        with pytest.raises(error, match=message):
            infer_all(device)


def test_the_timeout_is_that_of_one_inference_even_in_a_batch(project, model):
    slow = "static int n; if (++n > 2) for (volatile int i = 0; i < 4000000; i++) continue;"
    project.plant(RUNTIME, INVOKE, f"{INVOKE} {slow}")
    with running(model, root=project.root) as device:
        device.timeout = 1
        assert infer_all(device) == one_by_one(model)
