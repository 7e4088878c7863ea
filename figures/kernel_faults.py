"""Faults planted in the kernels one at a time, under pytest, and then ever smaller slowdowns.

The suites are `keyword` on 24 samples and a synthetic model that has every common int8 operator.
The other operators and types have a model and faults of their own, which `typed` runs alone.

python figures/kernel_faults.py [typed]
"""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import goals
import scratch
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.report.figures import change
from hil.store.result import Result
from hil.system.paths import SHIPPED
from models import every_operator, every_type
from planted import FAULTS, TYPED_FAULTS, Fault, idle


def run_with(root: Path, fault: Fault, *options: str) -> tuple[str, tuple[Result, ...]]:
    path = root / "firmware/runtime/builtin" / fault.file
    sound = path.read_text()
    if fault.old not in sound:
        sys.exit(f"{fault.file} no longer holds {fault.old}")
    path.write_text(sound.replace(fault.old, fault.new))
    command = [*scratch.PYTEST, "--hil-strict", "--hil-samples=24", "-v", *options]
    output = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    path.write_text(sound)
    return output, scratch.take_results(root)


def count_caught(root: Path, faults: list[Fault], *options: str) -> int:
    shutil.copytree(SHIPPED / "firmware", root / "firmware")
    (root / "hil.toml").write_text('runtimes.builtin.firmware = "firmware"')
    no_fault = Fault("", "pool.c", "", "")
    run_with(root, no_fault, "--update-baselines", *options)
    output, results = run_with(root, no_fault, *options)
    if "FAILED" in output or not results:
        sys.exit(f"The sound kernels fail, so a failure would prove nothing.\n{output}")
    caught = 0
    for fault in faults:
        output, results = run_with(root, fault, *options)
        failed = set(re.findall(rf"FAILED \S+::{fault.test}\[\S+-(\w+)\]", output))
        # Under --hil-strict a missing baseline fails the test too, which proves nothing.
        suites = failed & {r.benchmark for r in results if r.status is Status.REGRESSED}
        is_caught = bool(suites)
        if fault.test != "test_outputs" and "outputs differ" in output:
            is_caught = False
        caught += is_caught
        where = f"caught on {', '.join(sorted(suites))}" if is_caught else "MISSED"
        print(f"{fault.kind} in {fault.file} ({fault.old[:30]}): {fault.test} {where}", flush=True)
    return caught


def main() -> None:
    with scratch.project("keyword") as root:
        scratch.add_model(root, "types", every_type(2))
        count = count_caught(root, TYPED_FAULTS, "--hil-benchmark=types", "--hil-samples=2")
        goals.at_least("faults caught in the other types", count, len(TYPED_FAULTS))
    if sys.argv[1:] == ["typed"]:
        return
    with scratch.project("keyword") as root:
        scratch.add_model(root, "operators", every_operator(12))
        goals.at_least("faults caught", count_caught(root, FAULTS), len(FAULTS))
        caught = [math.inf]
        for rounds in (7000, 4000, 3000):
            _, [result] = run_with(root, idle(rounds), "--hil-benchmark=keyword")
            verdict = result.verdicts[Metric.LATENCY]
            print(f"slower by {change(verdict)}: {verdict.status}", *verdict.details[:1])
            if verdict.status is Status.REGRESSED and verdict.value and verdict.baseline:
                caught.append(100 * (verdict.value / verdict.baseline - 1))
        goals.at_most("percent of the smallest slowdown that was caught", min(caught), 0.2)


if __name__ == "__main__":
    goals.run(main)
