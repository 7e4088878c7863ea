"""Places tensors in the arena, so that those never alive together share memory."""

from dataclasses import dataclass

from hil.engines.builtin.loop import unrolled
from hil.models.model import Model, Tensor

ALIGNMENT = 4
RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")


@dataclass(frozen=True)
class Arena:
    offsets: dict[Tensor, int]
    aliases: dict[Tensor, Tensor]
    """A reshaped tensor, and the one whose memory it is."""
    persistent_bytes: int
    scratch_bytes: int

    def moved(self, persistent_at: int, persistent_bytes: int, scratch_bytes: int) -> "Arena":
        """Return its place in a larger arena, where all persistent parts come first."""
        scratch_shift = persistent_bytes - self.persistent_bytes
        offsets = {
            tensor: offset + (persistent_at if tensor.is_variable else scratch_shift)
            for tensor, offset in self.offsets.items()
        }
        return Arena(offsets, self.aliases, persistent_bytes, scratch_bytes)


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def plan_arena(model: Model) -> Arena:
    """Place the state first, and then the rest from the largest down, each in the lowest gap."""
    aliases: dict[Tensor, Tensor] = {}
    layers = list(unrolled(model.layers))
    for layer in layers:
        if layer.op in RESHAPES and (source := layer.inputs[0]):
            aliases[layer.outputs[0]] = aliases.get(source, source)

    lives: dict[Tensor, range] = {}
    steps = [model.inputs, *(layer.activations for layer in layers), model.outputs]
    for step, tensors in enumerate(steps):
        for tensor in (aliases.get(tensor, tensor) for tensor in tensors):
            if not tensor.data:
                lives[tensor] = range(lives[tensor].start if tensor in lives else step, step + 1)

    offsets: dict[Tensor, int] = {}
    persistent = 0
    for state in [tensor for tensor in lives if tensor.is_variable]:
        offsets[state] = persistent
        persistent += _aligned(state.nbytes)
        del lives[state]

    placed: list[tuple[int, int, range]] = []
    for tensor in sorted(lives, key=lambda tensor: -tensor.nbytes):
        life, size, offset = lives[tensor], _aligned(tensor.nbytes), 0
        for start, end, other in sorted(placed, key=lambda block: block[0]):
            if other.start < life.stop and life.start < other.stop and start < offset + size:
                offset = max(offset, end)
        placed.append((offset, offset + size, life))
        offsets[tensor] = persistent + offset
    return Arena(offsets, aliases, persistent, max((end for _, end, _ in placed), default=0))
