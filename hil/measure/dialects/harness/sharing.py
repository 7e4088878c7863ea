"""Models that share an image: each one alone, and then all of them in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from hil.devices.device import Device
from hil.devices.protocols.boot import boot
from hil.devices.protocols.harness import Harness
from hil.errors import SubjectError
from hil.images.image import Image
from hil.logs.harness import Figures
from hil.measure.dialects.harness.figures import memory_of
from hil.measurement import Alone
from hil.models.seeded import seeded_input
from hil.text import some_of

TURNS = 4


@dataclass(frozen=True)
class Solo:
    """What a model did in an image of its own."""

    image: Image
    log: bytes
    outputs: list[list[bytes]]

    @property
    def sizes(self) -> Alone:
        memory, _ = memory_of(self.image, Figures.of(self.log))
        sizes = memory.model_dump(include=set(Alone.model_fields))
        return Alone(benchmark=self.image.model.name, **sizes)


def _take_turn(harness: Harness, turn: int) -> list[bytes]:
    return harness.infer_bytes(seeded_input(harness.model, turn), None, keep_state=turn > 0)


def run_alone(device: Device, image: Image, timeout: float | None, log: bytearray) -> Solo:
    start = len(log)
    harness = boot(device, image, timeout, log)
    outputs = [_take_turn(harness, turn) for turn in range(TURNS)]
    harness.run(warmup=0, count=1)
    return Solo(image, bytes(log[start:]), outputs)


def take_turns(harness: Harness, solos: Sequence[Solo]) -> None:
    """Run the models in turn. Raises SubjectError if one gives other outputs than it did alone."""
    for turn in range(TURNS):
        for index, solo in enumerate(solos):
            harness.select(index)
            if _take_turn(harness, turn) != solo.outputs[turn]:
                others = [other.image.model.name for other in solos if other is not solo]
                raise SubjectError(
                    f"{solo.image.model.name} gives other outputs in turn with {some_of(others)} "
                    f"than it does alone, from its inference {turn + 1} on. Its state is "
                    "overwritten, or it counts on scratch memory that it does not own."
                )
    harness.select(0)
