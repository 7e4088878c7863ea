"""Firmware that speaks MLPerf Tiny's protocol: on the gate, and under `hil mlperf`."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from hil.config.benchmark import load_benchmark
from hil.config.job import Job, Purpose
from hil.config.project import Project
from hil.devices.emulators.qemu import QemuDevice
from hil.farm.pool import Farm
from hil.farm.recovery import Journal
from hil.measure.flow import gate
from hil.models.table import load_model
from hil.store.baselines import write_baseline
from hil.system.progress import silent
from support.mlperf import BOARD, dense, mlperf_image
from support.project import INVOKE, RUNTIME
from support.running import running

FIRMWARE = '[firmware]\nimage = "fw.elf"\nprotocol = "mlperf"\n'
DATA = '[data]\npath = "data"\n'
REFERENCE = 'reference = "model.tflite"\n'
ON_QEMU = "--board", BOARD


def answers(path, inputs):
    with running(path, "host") as wheel:
        return [int(np.frombuffer(wheel.infer_bytes(x)[0], np.int8).argmax()) for x in inputs]


def add(project, graph, settings):
    project.write("suites/own/benchmark.toml", settings)
    folder = project.root / "suites/own"
    (folder / "data").mkdir()
    shutil.copy(mlperf_image(graph.save(folder / "model.tflite")).elf, folder / "fw.elf")
    return folder


def add_labelled(folder, count, wrong, size=490, flip=0):
    """Add samples that the model gets right, but for the first `wrong`."""
    model = load_model(folder / "model.tflite")
    inputs = np.random.default_rng(0).integers(0, 256, (count, size), np.uint8)
    labels, classes = answers(model.path, [bytes(x ^ flip) for x in inputs]), model.outputs[0].size
    for at, content in enumerate(inputs):
        (folder / f"data/{at:04}.bin").write_bytes(content)
    rows = (
        f"{at:04}.bin,{classes},{(x + (at < wrong)) % classes}\n" for at, x in enumerate(labels)
    )
    (folder / "data/y_labels.csv").write_text("".join(rows))


@pytest.fixture
def keyword(project):
    folder = add(project, dense([1, 49, 10, 1], 12), FIRMWARE + DATA)
    add_labelled(folder, 8, wrong=2)
    return folder


def rebuild(project, folder, first):
    project.plant(RUNTIME, INVOKE, f"{INVOKE} {first}")
    shutil.copy(mlperf_image(folder / "model.tflite", project.root).elf, folder / "fw.elf")


def test_a_slower_firmware_turns_the_gate_red(project, keyword):
    assert project.pytest(*ON_QEMU, "--update-baselines").status == 0
    measurement = project.last_run().results[0].measurement
    assert (measurement.accuracy, measurement.unit, measurement.arena_bytes) == (
        0.75,
        "ticks",
        None,
    )
    assert project.pytest(*ON_QEMU).status == 0
    rebuild(project, keyword, "for (volatile int i = 0; i < 1000; i++) continue;")
    failed = project.pytest(*ON_QEMU).failed
    assert [name for name in failed if "latency" in name]
    assert not [name for name in failed if "accuracy" in name or "outputs" in name]


@pytest.mark.parametrize(
    ("has_print", "reference"),
    [(True, ""), (False, ""), pytest.param(True, REFERENCE, marks=pytest.mark.slow)],
)
def test_digits_that_change_on_their_way_change_no_result(
    project, monkeypatch, has_print, reference
):
    folder = add(project, dense([1, 49, 10, 1], 12), FIRMWARE + reference + DATA)
    add_labelled(folder, 3, wrong=0)
    start = (folder / "data/0001.bin").read_bytes()[:30]
    write, sent, changes = QemuDevice.write, [], []

    def faulty(device, data):
        sent.append(data)
        if changes and data == f"db {start.hex()}%".encode():
            data = f"db {changes.pop().hex()}%".encode()
        write(device, data if has_print else data.replace(b"db print", b"name"))

    def run(purpose, *damage):
        sent[:], changes[:] = [], damage
        job = Job(load_benchmark(folder), Project.find(folder).target(BOARD), purpose=purpose)
        with Farm() as farm:
            gated = gate(farm, job, silent, Journal())
        if gated.recording:
            write_baseline(job.baseline_path, gated.recording.baseline, folder, {})
        assert not changes
        return gated.measured.measurement.outputs, sum(x == b"db load 490%" for x in sent)

    monkeypatch.setattr(QemuDevice, "write", faulty)
    flipped = bytes(byte ^ 0x80 for byte in start)
    recorded, _ = run(Purpose.RECORD, flipped)
    # Results that are the baseline's need no proof.
    clean, loads = run(Purpose.JUDGE)
    assert (clean, loads) == (recorded, 5 if has_print else 6)
    assert sent.count(b"db print%") == (3 if has_print else 1)
    assert run(Purpose.JUDGE, flipped) == (recorded, loads + (1 if has_print else 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("__builtin_trap();", "crashed: undefined instruction in hil_runtime_invoke"),
        ("return false;", "answers `infer` with e-[The inference failed]"),
        (
            "static int n; n++; for (int i = 0; i < 99; i++) hil_runtime_input(0).data[i] = n;",
            "other results for 0000.bin when it gets it again",
        ),
    ],
)
def test_a_broken_firmware_is_the_subjects_fault(project, keyword, first, message):
    rebuild(project, keyword, first)
    outcome = project.hil("run", keyword, *ON_QEMU)
    assert outcome.status == 1
    assert message in outcome.text


def test_a_sample_of_another_size_is_told_how_to_declare_the_input(project, keyword):
    sample = next(keyword.rglob("*.bin"))
    sample.write_bytes(sample.read_bytes() * 2)
    outcome = project.hil("run", keyword)
    assert (outcome.status, "declare it as `inputs`" in outcome.text) == (2, True), outcome.text


def test_the_procedure_writes_files_that_read_back_and_say_what_they_are(project, keyword):
    outcome = project.hil("mlperf", keyword / "fw.elf", "--data", keyword / "data", *ON_QEMU)
    assert outcome.status == 0, outcome.text
    assert "not MLPerf Tiny's set, which has 1,000" in outcome.text
    out = project.root / f"mlperf/fw.{BOARD}"
    for file in out.glob("*/*"):
        assert "not an official MLPerf result" in file.read_text()
        assert "on an emulator" in file.read_text()
    entries = json.loads((out / "performance/results.json").read_text())
    assert len({entry["file"] for entry in entries}) == 5
    windows = [(x["infer"]["elapsed_time"], x["infer"]["iterations"]) for x in entries]
    assert all(time >= 10e6 and count >= 10 for time, count in windows)
    parsed = project.hil("parse", out / "performance").text
    figure = float(re.search(r"median +([\d,.]+) ticks", parsed)[1].replace(",", ""))
    assert figure == pytest.approx(windows[0][0] / windows[0][1], 1e-5)
    assert re.search(r"Top-1 +75 +%", project.hil("parse", out / "accuracy").text)


def test_results_of_another_runner_are_not_replaced(project):
    project.write("out/accuracy/results.txt", "Top-1: 90.1%\n")
    outcome = project.hil("mlperf", "fw.elf", "-o", "out", *ON_QEMU)
    assert (outcome.status, "results that are not hil's" in outcome.text) == (2, True)
    assert (project.root / "out/accuracy/results.txt").read_text() == "Top-1: 90.1%\n"


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "status", "verdict"), [(30, 0, "meets"), (31, 1, "misses")])
def test_a_whole_set_is_held_to_the_quality_target(project, wrong, status, verdict):
    folder = add(project, dense([1, 32, 32, 3], 10), 'samples = 4\nmodel = "model.tflite"\n' + DATA)
    add_labelled(folder, 200, wrong, size=3072, flip=0x80)
    outcome = project.hil("mlperf", folder, "--mode", "accuracy", *ON_QEMU)
    assert outcome.status == status, outcome.text
    assert f"It {verdict} the quality target of 85%" in outcome.text
    assert "they are as many, but have other names or labels" in outcome.text


@pytest.mark.slow
def test_pictures_are_sent_as_unsigned_bytes(project):
    folder = add(project, dense([1, 32, 32, 3], 10), FIRMWARE + REFERENCE + DATA)
    pictures = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
    labels = answers(folder / "model.tflite", [(x ^ 0x80).tobytes() for x in pictures])
    for at, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"data/{at}.png")
    rows = "".join(f"{at}.png,{label}\n" for at, label in enumerate(labels))
    project.write("suites/own/data/labels.csv", f"file,label\n{rows}")
    text = project.hil("run", folder, *ON_QEMU).text
    assert "accuracy 100.0% of 3" in text
    assert "outputs  equal" in text


def test_an_anomaly_is_scored_by_the_mean_of_its_windows(project):
    folder = add(project, dense([1, 640], 4, 640), FIRMWARE + REFERENCE + DATA)
    # Each file has two windows, and only the second holds its last frame.
    rows = []
    for at, (label, last) in enumerate([(0, 0), (0, 200), (1, 100), (1, 300)]):
        frames = np.zeros((6, 128), np.float32)
        frames[-1] = last
        frames.tofile(folder / f"data/{at}.bin")
        rows.append(f"{at}.bin,2,{label},2560,512\n")
    project.write("suites/own/data/y_labels.csv", "".join(rows))
    project.write("suites/own/data/y_labels_alt.csv", rows[0])
    outcome = project.hil("run", folder, *ON_QEMU)
    assert re.search(r"AUC +(0\.75|75\.0%)", outcome.text), outcome.text
    assert "outputs  equal" in outcome.text


@pytest.mark.slow
def test_energy_mode_is_measured_between_the_markers_pulses(project, keyword):
    board = "nucleo-l4r5zi"
    meter = 'meter = { kind = "lpm01a", volts = 1.8 }'
    project.write("hil.toml", f'[devices.bench]\nboard = "{board}"\nvirtual = true\n{meter}\n')
    words = "--board", board, "--virtual", "--mode", "energy", "-o", "out"
    outcome = project.hil("mlperf", keyword / "model.tflite", *words)
    assert outcome.status == 0, outcome.text
    stated = float(re.search(r"Median energy cost is ([\d.]+) uJ", outcome.text)[1])
    parsed = project.hil("parse", "out/energy").text
    figure = float(re.search(r"energy +inference +([\d.]+) +uJ", parsed)[1])
    assert figure == pytest.approx(stated, 1e-3)
    assert "synthetic" in outcome.text
    assert "synthetic" in parsed
