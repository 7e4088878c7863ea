"""The host's side of MLPerf Tiny's protocol, against real firmware on QEMU and a faulty cable."""

import itertools

import pytest

from hil.config.project import Project
from hil.devices.emulators.qemu import QemuDevice
from hil.devices.protocols import mlperf
from hil.devices.protocols.channel import DeviceResetError
from hil.errors import FarmError, InputError, NoAnswerError, SubjectError
from hil.measure.dialects.mlperf.windows import Rule, by_stamps
from hil.system.paths import SHIPPED
from hil.system.progress import silent
from hil.units import Unit
from support.mlperf import BOARD, Tampered, dense, mlperf_image, replacing

INPUT = bytes(at * 7 % 256 for at in range(490))
LAP = rb"(?<=m-lap-us-)\d+"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return mlperf_image(dense([1, 49, 10, 1], 12).save(tmp_path_factory.mktemp("kws") / "k.tflite"))


@pytest.fixture(scope="module")
def qemu():
    with QemuDevice(Project.find(SHIPPED).target(BOARD).board) as device:
        yield device


@pytest.fixture(scope="module")
def start(image, qemu):
    def started(**faults):
        dut = mlperf.Dut(Tampered(qemu, **faults), image, 30, bytearray())
        dut.start(115_200)
        return dut

    return started


def latency(dut):
    dut.load(INPUT)
    return by_stamps(dut, [INPUT] * 2, Rule(0.1), silent).latency


@pytest.fixture(scope="module")
def clean(start):
    dut = start()
    return dut.results_of(INPUT, 12), latency(dut).median


def test_it_names_itself_and_reads_its_buffer_back(start, image):
    dut = start()
    dut.check_link(490)
    assert (dut.model, dut.notes, dut.retries) == ("kws01", [], 0)
    assert image.build_id in dut.name


def test_echo_chatter_and_other_line_ends_change_nothing(start, clean):
    def heard(line):
        line = line.replace(b"m-ready", b"dut: m-ready").replace(b"\r", b"").replace(b",", b", ")
        line = line.replace(b"m-warmup-start-0", b"Input db has 490 elemented, expected 490")
        return b"\x1b[32mOK\x1b[0m \xff" + line

    dut = start(heard=heard, echoes=True)
    assert (dut.results_of(INPUT, 12), dut.retries) == (clean[0], 0)


@pytest.mark.parametrize(
    "fault",
    [
        {"sent": replacing(rb"db 00070e", b"db 000e", 1)},
        {"sent": replacing(rb"db 00070e", b"db 0070e", 1)},
        {"sent": replacing(rb"infer", b"infr", 1)},
        {"heard": replacing(rb"(?<=m-results-\[)", b"9", 1)},
    ],
    ids=["a lost byte", "a lost digit", "a damaged command", "a damaged result"],
)
def test_a_slip_is_noticed_and_done_again(start, clean, fault):
    dut = start(**fault)
    assert (dut.results_of(INPUT, 12), dut.retries) == (clean[0], 1)


def test_a_receiver_that_loses_bursts_is_fed_slowly(start):
    dut = start(sent=lambda data: data[:20] + data[-1:] * (len(data) > 20))
    dut.check_link(64)
    assert dut.retries == 2


def test_a_changed_digit_of_an_input_is_found(start, clean):
    dut = start(sent=replacing(rb"db 00070e", b"db 70070e", 1))
    dut.check_link(490)
    assert (dut.results_of(INPUT, 12), dut.retries) == (clean[0], 1)


def test_results_that_cannot_be_read_again_show_no_damage(start):
    for fault, shows in ({}, True), ({"sent": replacing(rb"^results", b"name")}, False):
        dut = start(**fault)
        dut.check_link(8)
        dut.results_of(INPUT, 12)
        assert dut.shows_damage is shows


def test_a_link_that_changes_inputs_is_refused(start, monkeypatch):
    monkeypatch.setattr(mlperf, "ATTEMPTS", 2)
    dut = start(heard=replacing(rb"m-buffer-0d", b"m-buffer-0c"))
    with pytest.raises(FarmError, match="other bytes than were sent"):
        dut.check_link(8)


def test_firmware_that_was_not_started_anew_is_refused(start, image, qemu):
    start().load(INPUT)
    stale = Tampered(qemu)
    stale.load = lambda image: qemu.write(b"name%")
    with pytest.raises(FarmError, match="has not started anew"):
        mlperf.Dut(stale, image, 30, bytearray()).start(115_200)


@pytest.mark.parametrize(
    ("old", "new", "kind", "message"),
    [
        (b"m-infer-done", b"m-init-done", DeviceResetError, "reset itself"),
        (b"m-infer-done", b"e-[NPU fault]", SubjectError, r"`infer` with e-\[NPU fault\]"),
        (rb"(?<=m-results-\[).*\]", b"1,2]", InputError, "gives 2 results where 12"),
        (rb"(?<=m-results-\[).*\]", b"]", SubjectError, "results are no numbers"),
    ],
)
def test_a_wrong_reply_names_its_cause(start, monkeypatch, old, new, kind, message):
    monkeypatch.setattr(mlperf, "ATTEMPTS", 2)
    with pytest.raises(kind, match=message):
        start(heard=replacing(old, new)).results_of(INPUT, 12)


@pytest.mark.parametrize("size", [100, 491])
def test_an_input_of_another_size_is_refused(start, size):
    with pytest.raises(InputError, match=f"refuses its input: .* {size} "):
        start().results_of(bytes(size), 12)


def test_an_inference_that_never_ends_times_out(start):
    dut = start()
    dut.load(INPUT)
    dut.timeout = 0.3
    with pytest.raises(NoAnswerError, match=r"`infer 999999999 0` did not end in 0\.3 s"):
        dut.infer(999_999_999, 0)


def test_stamps_that_wrap_give_the_same_latency(start, clean):
    # Each window begins just below the wrap.
    offsets, is_first = [], itertools.cycle([True, False])

    def wrapped(found):
        if next(is_first):
            offsets.append(2**32 - 5 - int(found[0]))
        return b"%d" % ((int(found[0]) + offsets[-1]) % 2**32)

    assert latency(start(heard=replacing(LAP, wrapped))).median == pytest.approx(clean[1], 1e-3)


def test_a_timer_of_milliseconds_gets_longer_windows(start, clean):
    found = latency(start(heard=replacing(LAP, lambda x: b"%d" % (int(x[0]) // 1000 * 1000))))
    assert found.median == pytest.approx(clean[1], 0.003)
    assert 0.001 < found.resolution / found.median <= 0.002


def test_a_timer_that_stands_still_is_no_result(start):
    with pytest.raises(FarmError, match="dead timer"):
        latency(start(heard=replacing(LAP, b"0")))


def test_on_silicon_a_timer_of_the_wrong_rate_is_no_result(start):
    dut = start(heard=replacing(LAP, lambda x: b"%d" % (int(x[0]) * 100)))
    dut.device.unit = Unit.CYCLES
    dut.load(INPUT)
    with pytest.raises(FarmError, match="by this computer's clock"):
        by_stamps(dut, [INPUT], Rule(20), silent)
