"""A core on Renode stops and starts when it is told to, in any order and at any moment."""

import random
import struct
import time

import pytest

from hil.config.project import Project
from hil.devices.twins.twin import Twin
from hil.system.paths import SHIPPED

CODE, COUNT, PC = 0x2000_0000, 0x2000_1000, 15
COUNTING = struct.pack("<3H", 0x3101, 0x6001, 0xE7FC)
"""It adds 1 to r1 and stores that at r0, for ever."""


def count_anew(bridge):
    bridge.ask("reset", 1)
    bridge.write(CODE, COUNTING)
    bridge.ask("set", 0, COUNT)
    bridge.ask("set", PC, CODE)


@pytest.mark.parametrize("steps", [100, pytest.param(10_000, marks=pytest.mark.slow)])
def test_a_core_runs_whenever_it_should_and_only_then(steps):
    rng = random.Random(steps)
    with Twin(Project.find(SHIPPED).board("nrf52840dk")) as twin, twin.running():
        bridge = twin.bridge
        count_anew(bridge)
        for step in range(steps):
            bridge.ask("resume")
            before, deadline = bridge.read_word(COUNT), time.monotonic() + 20
            while bridge.read_word(COUNT) == before:
                assert time.monotonic() < deadline, f"the core does not run at step {step}"
            stop = rng.choice(["halt", "pause", "reset"])
            if stop == "reset":
                count_anew(bridge)
            else:
                bridge.ask(stop)
            stopped_at = bridge.read_word(COUNT)
            time.sleep(rng.choice([0, 0.001]))
            assert bridge.read_word(COUNT) == stopped_at, f"the core runs after `{stop}`"
            bridge.ask("start")
