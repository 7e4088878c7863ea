"""A TensorFlow Lite model on the tflite-micro wheel.

The wheel exists only for Linux on x86-64, and runners are often Arm machines. So outputs that match
expected.json count as right, and only the others need the wheel.

The reference has a head start on a few samples, in a thread beside the build. If it fails there, it
is asked again later, so errors have one path.
"""

import contextlib
import functools
import threading
from dataclasses import dataclass, field

from hil.devices.emulators.host import on_the_wheel
from hil.devices.protocols.batches import Outputs, infer_all
from hil.devices.protocols.boot import boot
from hil.errors import HilError, SubjectError
from hil.gate.limits import Tolerance
from hil.models.model import Model
from hil.references.tensors import Reads, Show

IS_EVERYWHERE = False
IS_CHANNELS_FIRST = False
MOST_EARLY = 32
"""More samples are run on every idle core, so a head start would only be in their way."""


def outputs(model: Model, reads: Reads, keep_state: bool, show: Show) -> list[Outputs]:
    device, image = on_the_wheel(model)
    with device:
        return infer_all(boot(device, image), reads, show, keep_state)


def tolerance(model: Model, index: int) -> Tolerance | None:
    return None


@dataclass(frozen=True)
class _Question:
    model: Model = field(compare=False)
    digest: str
    inputs: tuple[bytes, ...]
    keep_state: bool


class _HeadStart:
    def __init__(self, question: _Question) -> None:
        self._answers: dict[bytes, Outputs] = {}
        self._thread = threading.Thread(target=self._answer, args=[question], daemon=True)
        self._thread.start()

    def _answer(self, question: _Question) -> None:
        reads = [functools.partial(bytes, content) for content in question.inputs]
        with contextlib.suppress(HilError, OSError):
            found = outputs(question.model, reads, question.keep_state, lambda done, total: None)
            self._answers = dict(zip(question.inputs, found, strict=True))

    def answers(self) -> dict[bytes, Outputs]:
        self._thread.join()
        return self._answers


_head_start = functools.lru_cache(maxsize=8)(_HeadStart)
"""A model that is measured on several boards puts the same question for each."""
_starting = threading.Lock()


class OwnReference:
    """The reference of a model that is one .tflite file: that file, with its every layer."""

    name = ""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.digest = self.version = model.digest
        self._early: _HeadStart | None = None

    def start_early(self, reads: Reads, keep_state: bool) -> None:
        """Answer for a few samples in a thread. If that fails, they are asked for again later."""
        if len(reads) > MOST_EARLY or any(len(read()) > self._model.input_bytes for read in reads):
            return
        inputs = tuple(read() for read in reads)
        with _starting:
            self._early = _head_start(_Question(self._model, self.digest, inputs, keep_state))

    def outputs(self, reads: Reads, keep_state: bool, show: Show) -> list[Outputs]:
        early = self._early.answers() if self._early else {}
        if early and all(read() in early for read in reads):
            return [early[read()] for read in reads]
        try:
            return outputs(self._model, reads, keep_state, show)
        except SubjectError as error:
            raise SubjectError(f"on the wheel, {error}") from None

    def layer_outputs(self, content: bytes) -> dict[int, bytes]:
        device, image = on_the_wheel(self._model)
        with device:
            return boot(device, image).layer_outputs(content, "all")

    def tolerance(self, index: int) -> Tolerance | None:
        return None
