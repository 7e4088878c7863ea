"""Three everyday jobs, each in turns with an earlier commit, which has a cache of its own.

python figures/everyday_speed.py [COMMIT]
"""

import secrets
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import goals
import scratch
from hil.models.table import load_model
from timing import cost

LAST_RELEASE = "de66f14"
MODEL = "suites/person_detection/model.tflite"
NINE_BOARDS = (
    *("nrf52840dk", "nucleo-f429zi", "nucleo-h743zi", "nucleo-l4r5zi", "stm32h7s78-dk"),
    *("nucleo-g0b1re", "nucleo-u575zi", "disco-f746ng", "nucleo-h7a3zi"),
)

Job = Callable[[Sequence[str], Path], float]
"""It takes the words that choose a hil, and a project. It returns its seconds."""


def new_weights(hil: Sequence[str], root: Path) -> float:
    model = load_model(root / MODEL)
    weights = model.layers[0].constants[0].data
    # Never seen before, so never in the cache.
    other = bytes(byte ^ (secrets.randbelow(8) == 0) for byte in weights)
    model.path.write_bytes(model.content.replace(weights, other))
    options = "--hil-benchmark=person_detection", "--hil-samples=10"
    seconds = cost([*hil, *scratch.PYTEST, *options], root, (0, 1)).seconds
    model.path.write_bytes(model.content)
    return seconds


def estimate(hil: Sequence[str], root: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        command = [*hil, f"HIL_CACHE={empty}", sys.executable, "-m", "hil", "estimate", MODEL]
        return cost([*command, *(f"--board={name}" for name in NINE_BOARDS)], root).seconds


def twin(hil: Sequence[str], root: Path) -> float:
    return cost([*hil, *scratch.PYTEST, "--board=nrf52840dk", "--virtual"], root).seconds


def compare(
    job: Job, sides: Sequence[tuple[Sequence[str], Path]], warm_up: int, count: int
) -> None:
    rounds = [[job(*side) for side in sides] for _ in range(warm_up + count)]
    now, before = map(statistics.median, zip(*rounds[warm_up:], strict=True))
    goals.at_most(f"{job.__name__}, {now:.2f} s against {before:.2f} s", now / before, 0.5)


def main() -> None:
    with (
        scratch.project("keyword", "person_detection") as root,
        scratch.earlier_hil(sys.argv[1] if sys.argv[1:] else LAST_RELEASE) as earlier,
        tempfile.TemporaryDirectory() as name,
    ):
        (root / "suites/test_regressions.py").write_text(scratch.TEST_OF_ANY_RELEASE)
        sides = []
        for at, words in enumerate([["env"], earlier]):
            own = Path(shutil.copytree(root, Path(name, f"project{at}")))
            hil = [*words, f"HIL_CACHE={name}/cache{at}"]
            # Each side records the baselines that it is judged against.
            for baselines in own.glob("suites/*/baselines"):
                shutil.rmtree(baselines)
            boards = "--board=mps2-an386", "--board=nrf52840dk", "--virtual"
            cost([*hil, *scratch.PYTEST, *boards, "--update-baselines"], own)
            sides.append((hil, own))
        compare(new_weights, sides, 1, 5)
        compare(twin, sides, 0, 3)
        compare(estimate, sides, 0, 3)


if __name__ == "__main__":
    goals.run(main)
