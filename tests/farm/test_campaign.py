"""The fault campaign, briefly and in full."""

import subprocess
import sys

import pytest

from hil.system.paths import SHIPPED


@pytest.mark.parametrize("faults", [9, pytest.param(200, marks=pytest.mark.slow)])
def test_no_fault_gives_a_false_verdict_or_leaves_anything_behind(faults):
    command = [sys.executable, SHIPPED / "figures/fault_campaign.py", str(faults)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600 + 15 * faults)
    print(ended.stdout)
    assert (ended.returncode, ended.stdout.splitlines()[-1:]) == (0, ["no problems"]), ended.stderr
