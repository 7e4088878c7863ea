"""A TensorFlow Lite model on the tflite-micro wheel."""

from collections.abc import Callable, Sequence

from hil.devices.emulators.host import on_the_wheel
from hil.devices.protocols.batches import Outputs, infer_all
from hil.devices.protocols.boot import boot
from hil.gate.limits import Tolerance
from hil.models.model import Model

IS_EVERYWHERE = False


def outputs(
    model: Model,
    reads: Sequence[Callable[[], bytes]],
    keep_state: bool,
    show: Callable[[int, int], None],
) -> list[Outputs]:
    device, image = on_the_wheel(model)
    with device:
        return infer_all(boot(device, image), reads, show, keep_state)


def tolerance(model: Model, index: int) -> Tolerance | None:
    return None
