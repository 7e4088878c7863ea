"""The harness and its protocol, on QEMU."""

import random

import numpy as np
import pytest

from hil import InputError, SubjectError, run_model
from hil.config.project import Project
from hil.devices.emulators.qemu import QemuDevice
from hil.devices.protocols.boot import boot
from hil.engines.table import build_image
from hil.models.seeded import LATENCY_SEED, seeded_input
from hil.models.table import load_model
from support import layers
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.running import running

BOARDS = ["mps2-an386", "mps2-an500", "mps3-an547"]


def counting_to(project, rounds):
    """An inference of exactly two instructions a round, and a few to load the count."""
    loop = '__asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(n) : : "cc");'
    project.plant(RUNTIME, INVOKE, f"{INVOKE} unsigned n = {rounds}; {loop} return true;")


@pytest.mark.parametrize("board", BOARDS)
def test_ticks_are_instructions_with_the_timers_cost_taken_off(project, model, board):
    counting_to(project, 50_000)
    with running(model, board, root=project.root) as device:
        assert device.run(warmup=0, count=5) == [100_001] * 5


def test_time_goes_on_past_32_bits_of_the_counter(project, model):
    counting_to(project, 700_000_000)
    with running(model, root=project.root) as device:
        assert device.run(warmup=0, count=1) == [1_400_000_002]


@pytest.mark.slow
def test_a_count_goes_on_past_32_bits(project, model):
    counting_to(project, 2_200_000_000)
    with running(model, root=project.root) as device:
        assert device.run(warmup=0, count=1) == [4_400_000_002]


def test_the_stack_mark_follows_what_the_inference_uses(project, model):
    before = run_model(model).stack_bytes
    project.plant(RUNTIME, INVOKE, f"{INVOKE} volatile char deep[4000]; deep[arena[0]] = 1;")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        assert run_model(model).stack_bytes - before == pytest.approx(4000, abs=32)


def test_layers_add_up_to_the_inference_and_set_up_is_apart(model):
    measurement = run_model(model)
    assert measurement.frames.layers["op"].tolist() == [
        "CONV_2D",
        "CONV_2D",
        "RESHAPE",
        "FULLY_CONNECTED",
    ]
    assert measurement.frames.layers["ticks"].sum() == pytest.approx(
        measurement.latency.median, rel=1e-3
    )
    assert 0 < measurement.setup_ticks < 100
    assert set(measurement.frames.table["kind"]) == {"init", "arena", "run", "stack", "op"}


def test_the_device_seeds_its_inputs_as_the_host_does(tmp_path):
    graph = Graph()
    for shape, kind in (([7], "int8"), ([5], "float32"), ([3], "int16")):
        graph.op("QUANTIZE", [graph.input(shape, kind, 0.001)], graph.tensor(shape, "int16", 0.001))
    with running(graph.save(tmp_path / "model.tflite")) as device:
        device.time_layers()
        seeded = bytes(device.log)
        sent = device.layer_checksums(seeded_input(device.image.model, LATENCY_SEED), 0)
    assert len(sent) == 3
    assert all(b"crc=%d " % crc in seeded for crc in sent.values())


def test_the_arena_that_is_reported_is_the_least_that_works(model):
    with running(model) as device:
        device.init(768)
        with pytest.raises(SubjectError, match=r"does not fit.* than the 767 that are free"):
            device.init(767)


def test_arrays_of_another_type_are_refused(model):
    with running(model) as device, pytest.raises(InputError, match="takes int8 1x8x8x3"):
        device.infer(np.zeros((8, 8, 3), np.float32))


class NoisySerialOnly(QemuDevice):
    """Inputs cross the serial link, and bytes are dropped, changed and added both ways."""

    def __init__(self, settings, seed):
        super().__init__(settings)
        self.rng = random.Random(seed)

    def spoil(self, data):
        spoilt = bytearray()
        for byte in data:
            faults = [[], [self.rng.randrange(256)], [byte, self.rng.randrange(256)]]
            spoilt += bytes(self.rng.choice(faults) if self.rng.random() < 1 / 1500 else [byte])
        return bytes(spoilt)

    def read(self):
        return self.spoil(super().read())

    def write(self, data):
        super().write(self.spoil(data))

    def write_memory(self, address, data):
        return False


@pytest.mark.parametrize("seed", range(2))
def test_a_noisy_link_gives_the_outputs_of_a_clean_one(seed, tmp_path):
    graph = Graph()
    for size in (100, 1, 30):
        layers.transpose(graph, graph.input([size]))
    path, target = graph.save(tmp_path / "echo.tflite"), Project.find().target()
    with NoisySerialOnly(target.board, seed) as device:
        harness = boot(device, build_image(load_model(path), target))
        seeded = [seeded_input(harness.image.model, sample) for sample in range(60)]
        for content in (b"\0" * 131, b"\xff" * 131, *seeded):
            assert b"".join(harness.infer_bytes(content)) == content
        assert harness.retries > 5


def test_the_device_survives_any_junk(model):
    rng = random.Random(0)
    pieces = [
        b"!",
        b"!hil1 ",
        b" data=",
        b"A" * 400,
        b" *",
        b"\n",
        b"\0",
        b"7 infer",
        b"  ",
        b"\xff",
    ]
    with running(model) as device:
        content = seeded_input(device.image.model, 1)
        want = device.infer_bytes(content)
        for _ in range(10):
            device.device.write(b"".join(rng.choices(pieces, k=12)).replace(b"\n", b"") + b"\n")
            device.hello()
            assert device.infer_bytes(content) == want


def test_a_piece_of_the_prompt_is_never_quoted_as_the_firmwares_words(project, model):
    project.plant(RUNTIME, INVOKE, f"{INVOKE} return false;")
    with running(model, root=project.root) as device:
        read, pending = device.device.read, bytearray()

        def up_to_the_prompts_middle():
            while not pending or (b"begin" in pending and b"hil>\r\n" not in pending[8:]):
                pending.extend(read())
            end = pending.find(b"\nhi") + 3 if b"\nhi" in pending else len(pending)
            piece, pending[:end] = bytes(pending[:end]), b""
            return piece

        device.device.read = up_to_the_prompts_middle
        device.spin(1)
        with pytest.raises(SubjectError, match=r"^the inference failed\.$"):
            device.run(0, 1)
