"""The fault campaign."""

import subprocess
import sys

import pytest

from hil.system.paths import SHIPPED


@pytest.mark.slow
def test_no_fault_gives_a_false_verdict_or_leaves_anything_behind():
    command = [sys.executable, SHIPPED / "figures/fault_campaign.py", "200"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=3600)
    print(ended.stdout)
    assert (ended.returncode, ended.stdout.splitlines()[-1:]) == (0, ["no problems"]), ended.stderr
