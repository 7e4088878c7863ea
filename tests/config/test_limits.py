"""Input past a limit is refused within little memory, and so is a device that never stops."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from hil.devices.device import Device
from hil.devices.protocols.channel import Channel, FloodError
from hil.logs.records import encode_record
from support.running import KEYWORD

CAP = 500 << 20
RUN = ["run", KEYWORD, "--data"]


@pytest.mark.parametrize(
    ("arguments", "name", "size", "message"),
    [
        (["inspect"], "huge.tflite", 1 << 32, "over the limit"),
        (["parse"], "huge.log", 1 << 32, "over the limit"),
        (RUN, "huge.csv", 1 << 32, "over the limit"),
        (RUN, "one_line.csv", 1 << 29, "a line is over"),
        (RUN, "huge.bin", 1 << 32, "over the limit"),
        (RUN, "huge.wav", 1 << 32, "over the limit"),
        (RUN, "many.npy", None, "1,100,000 samples is over the limit"),
    ],
)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(
    tmp_path, arguments, name, size, message
):
    with (path := tmp_path / name).open("wb") as file:
        file.truncate(size)
    if size is None:
        np.lib.format.open_memmap(path, "w+", np.int8, (1_100_000, 490))
        assert path.stat().st_size > CAP
    command = ["prlimit", f"--data={CAP}", sys.executable, "-m", "hil", *arguments, path]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, message in ended.stderr) == (2, True), ended.stderr


class Flood(Device):
    def __init__(self, chunk):
        self.chunk, self.positions = chunk, itertools.count()

    def load(self, image):
        raise NotImplementedError

    def write(self, data):
        self.exchange = int(data.split()[1])

    def read(self):
        return self.chunk or encode_record(self.exchange, next(self.positions), "run", {})


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (b"x" * 2**20, "a line of over 32 MiB"),
        (b"x" * 2**20 + b"\n", "more than 256"),
        (None, "records"),
    ],
    ids=["one line", "lines", "records"],
)
def test_a_device_that_prints_without_end_is_stopped(chunk, message):
    with pytest.raises(FloodError, match=message):
        Channel(Flood(chunk), bytearray()).ask("run", dict, 60)
