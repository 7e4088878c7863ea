"""Seeded faults, injected into three twins while two pytest jobs at a time compete for them.

One benchmark is sound and one has really regressed. A limit on file size stands in for a full disk.

python figures/fault_campaign.py [faults] [seed]
"""

import contextlib
import itertools
import os
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import campaign_rack as rack
import hil
import scratch
from hil.devices.twins.chips import EspChip
from hil.devices.twins.twin import Twin
from models import small_model

WIRE_FAULTS: dict[str, Callable[[Twin, random.Random], object]] = {
    "unplugging": lambda twin, rng: twin.unplug(rng.uniform(0.2, 1.5)),
    "dropped bytes": lambda twin, rng: twin.spoil(drop=rng.randint(1, 80)),
    "damaged bytes": lambda twin, rng: twin.spoil(damage=rng.randint(1, 80)),
    "reset": lambda twin, rng: twin.reset(),
    "hang": lambda twin, rng: twin.bridge.ask("reset", 1),
}
FLASH_FAULTS = ["failed flash", "stale firmware"]
JOB_FAULTS = ["killed job", "full disk"]
KINDS = [*WIRE_FAULTS, *FLASH_FAULTS, *JOB_FAULTS]
SETTINGS = "samples = 5\nruns = 1\ntimeout = 8"
MOMENTS = [b"verb=init", b"verb=run", b"verb=layers", *(b"sample=%d" % at for at in range(4))]


class Campaign:
    def __init__(self, root: Path, twins: dict[str, Twin], watch: rack.Watch) -> None:
        self.root, self.twins, self.watch = root, twins, watch
        self.injected: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.problems: list[str] = []
        self._numbers = itertools.count()

    def start(self, board: str, *options: str) -> tuple[subprocess.Popen[bytes], Path]:
        number = next(self._numbers)
        junit = self.root / f"{number}.xml"
        command = [*scratch.PYTEST, "-pno:cacheprovider", "-s"]
        command += [
            f"--board={board}",
            "--virtual",
            "--hil-strict",
            f"--junitxml={junit}",
            *options,
        ]
        environment = os.environ | {rack.MARK: f"{self.root}{number}"}
        quiet = subprocess.DEVNULL
        job = subprocess.Popen(command, cwd=self.root, env=environment, stdout=quiet, stderr=quiet)
        return job, junit

    def arm(self, kind: str, rng: random.Random, board: str) -> None:
        """A fault counts only once it has struck."""
        twin = rng.choice([twin for twin in self.twins.values() if twin.board.name == board])
        if kind in WIRE_FAULTS:
            own = random.Random(rng.random())

            def strike() -> None:
                self.injected[kind] += 1
                WIRE_FAULTS[kind](twin, own)

            twin.after(rng.choice(MOMENTS), strike)
        elif isinstance(twin.chip, EspChip):
            if kind == "stale firmware":
                twin.chip.lost_flashes += 1
            elif not twin.chip.flash.holes_left:
                twin.leave_hole(rng.randrange(0x100, 0x2000))
            else:
                return
            self.injected[kind] += 1

    def unspent(self) -> Counter[str]:
        chips = [twin.chip for twin in self.twins.values() if isinstance(twin.chip, EspChip)]
        counts = sum(c.flash.holes_left for c in chips), sum(c.lost_flashes for c in chips)
        return Counter(dict(zip(FLASH_FAULTS, counts, strict=True)))

    def job(self, kinds: list[str], rng: random.Random) -> None:
        needs_esp = set(kinds) & set(FLASH_FAULTS)
        board = "esp32s3" if needs_esp or rng.random() < 0.4 else "nrf52840dk"
        for kind in (kind for kind in kinds if kind not in JOB_FAULTS):
            self.arm(kind, rng, board)
        # A job that is struck itself is one that writes baselines, and they must not change.
        own = [kind for kind in kinds if kind in JOB_FAULTS]
        options = ["--update-baselines", "--hil-benchmark=sound"] if own else []
        options += ["-n2"] if board == "esp32s3" and rng.random() < 0.3 and not own else []
        job, junit = self.start(board, *options)
        if "full disk" in own:
            size = rng.choice([0, 300, 1500, 6000])
            resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (size, size))
            self.injected["full disk"] += 1
        if "killed job" in own:
            self._kill_while_it_holds_a_device(job, rng.uniform(0, 1.5))
        job.wait()
        self._judge(job.returncode, junit, is_struck=bool(own))

    def _kill_while_it_holds_a_device(self, job: subprocess.Popen[bytes], delay: float) -> None:
        slots = self.watch.slots.values()
        while job.poll() is None and not any(
            f"pid {job.pid}," in (s.holder() or "") for s in slots
        ):
            time.sleep(0.05)
        time.sleep(delay)
        self.injected["killed job"] += job.poll() is None
        job.kill()

    def _judge(self, status: int, junit: Path, is_struck: bool) -> None:
        cases = []
        with contextlib.suppress(OSError, ElementTree.ParseError):
            cases = list(ElementTree.parse(junit).iter("testcase"))
        if not is_struck and (status != 1 or len(cases) != 10):
            self.problems.append(f"job {junit.stem} ended with {status} and {len(cases)} tests")
        for case in cases:
            name, tags = case.get("name", ""), {child.tag for child in case}
            outcome = "error" if "error" in tags else "failed" if "failure" in tags else "passed"
            if outcome == "failed" and "sound" in name:
                self.problems.append(f"false regression in job {junit.stem}: {name}")
            if name.startswith("test_latency"):
                self.outcomes[f"{'sound' if 'sound' in name else 'regressed'}: {outcome}"] += 1
                if outcome == "passed" and "sound" not in name:
                    self.problems.append(f"false pass in job {junit.stem}: {name}")
        # As whoever looks after the rack would.
        for slot in self.watch.slots.values():
            if slot.read("quarantine"):
                self.outcomes["quarantined"] += 1
                slot.erase("quarantine")

    def inspect(self, baselines: dict[Path, bytes]) -> None:
        time.sleep(1)
        watch = self.watch
        self.problems += [f"{name} was used by two jobs" for name in watch.shared]
        self.problems += [
            f"{name} was never seen" for name in watch.slots.keys() - watch.seen_in_use
        ]
        self.problems += [f"{name} is left locked" for name, s in watch.slots.items() if s.holder()]
        self.problems += [f"orphan process {path.name}" for path, _ in rack.processes(self.root)]
        self.problems += [f"{p} is damaged" for p in baselines if p.read_bytes() != baselines[p]]
        for record in self.root.glob("reports/runs/[!.]*"):
            try:
                for result in hil.read_run(record).results:
                    self.outcomes["recovery steps"] += sum("Next: " in s for s in result.steps)
            except hil.HilError as error:
                self.problems.append(str(error))


def run(campaign: Campaign, count: int, seed: int) -> None:
    for board in sorted(set(rack.DEVICES.values())):
        if campaign.start(board, "--update-baselines")[0].wait():
            sys.exit(f"the baselines of {board} cannot be recorded")
    baselines = {path: path.read_bytes() for path in campaign.root.glob("suites/**/*.json")}
    # Its former firmware, which is still on the devices, would pass.
    (campaign.root / "suites/regressed/model.tflite").write_bytes(small_model(6))
    rng = random.Random(seed)
    with ThreadPoolExecutor(2) as pool:
        while True:
            struck = campaign.injected - campaign.unspent()
            lacking = count - struck.total()
            if lacking <= 0 and len(struck) == len(KINDS):
                break
            rounds = KINDS * (lacking // len(KINDS))
            kinds = rng.sample(rounds, len(rounds)) or sorted(KINDS, key=struck.__getitem__)[:3]
            on_devices = [kind for kind in kinds if kind not in JOB_FAULTS]
            jobs = [on_devices[at : at + 3] for at in range(0, len(on_devices), 3)]
            jobs += [[kind] for kind in kinds if kind in JOB_FAULTS]
            rng.shuffle(jobs)
            list(pool.map(campaign.job, jobs, [random.Random(rng.random()) for _ in jobs]))
    campaign.inspect(baselines)
    print(f"{struck.total()} faults: {dict(sorted(struck.items()))}")
    print(f"outcomes: {dict(sorted(campaign.outcomes.items()))}")


def main() -> int:
    count, seed = map(int, (sys.argv[1:] + ["200", "0"][len(sys.argv) - 1 :]))
    with scratch.project() as root, rack.twins() as twins:
        os.environ["HIL_LOCKS"] = str(root / "locks")
        rack.write_inventory(root, twins)
        scratch.add_model(root, "sound", small_model(4), SETTINGS)
        scratch.add_model(root, "regressed", small_model(5), SETTINGS)
        watch = rack.Watch(root, twins)
        watch.start()
        try:
            run(campaign := Campaign(root, twins, watch), count, seed)
        finally:
            watch.stop.set()
            watch.join()
    print("\n".join(campaign.problems) or "no problems")
    return bool(campaign.problems)


if __name__ == "__main__":
    sys.exit(main())
