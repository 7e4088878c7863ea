"""The smallest arena in which a model really runs."""

from dataclasses import dataclass

from hil.devices.protocols.boot import boot
from hil.devices.protocols.channel import DeviceResetError
from hil.engines.table import build_image
from hil.errors import NoAnswerError, SubjectError
from hil.farm.pool import Farm
from hil.logs.harness import Figures
from hil.models.model import Model
from hil.models.seeded import seeded_input
from hil.system.progress import Progress
from hil.targets.target import Target


@dataclass(frozen=True)
class ArenaSize:
    smallest: int
    reported: int
    """What the runtime says that it uses, when it has all the RAM there is."""
    trials: int


def smallest_arena(farm: Farm, model: Model, target: Target, progress: Progress) -> ArenaSize:
    """Search for the smallest arena in which set-up and an inference give the right outputs."""
    farm.check(target)
    image, content = build_image(model, target, progress), seeded_input(model, 0)
    with farm.lease(target) as device:
        harness = boot(device, image)
        if image.keeps_memory:
            harness.run(warmup=0, count=1)
        # The heap lies in the arena too, in whole blocks of 16 bytes.
        heap = harness.heap_bytes + -harness.heap_bytes % 16
        right = harness.infer_bytes(content)
        logged = Figures.of(bytes(harness.log))
        reported = logged.value("arena", "used") or 0
        works, fails, trials = logged.value("arena", "capacity") or 0, 0, 0
        guesses = [reported + reported // 4, reported, reported - 1]
        while works - fails > 1:
            size = next((g for g in guesses if fails < g < works), (works + fails) // 2)
            progress(f"trying {size:,} bytes")
            trials += 1
            try:
                harness.init(size)
                is_right = harness.infer_bytes(content) == right
            except (SubjectError, NoAnswerError, DeviceResetError):
                is_right = False
                if not harness.has_declined:
                    harness = boot(device, image, must_load=True)
            works, fails = (size, fails) if is_right else (works, size)
    return ArenaSize(works - image.guard_bytes - heap, reported, trials)
