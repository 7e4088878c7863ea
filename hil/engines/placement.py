"""Places tensors in one block of memory, which those that are never alive together share."""

from collections.abc import Iterable, Mapping

from hil.models.model import Tensor


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def lives_of(steps: Iterable[Iterable[Tensor]]) -> dict[Tensor, range]:
    """Return each tensor's steps from its first use to its last. A constant needs no place."""
    lives: dict[Tensor, range] = {}
    for step, tensors in enumerate(steps):
        for tensor in (tensor for tensor in tensors if not tensor.data):
            lives[tensor] = range(lives[tensor].start if tensor in lives else step, step + 1)
    return lives


def place(
    lives: Mapping[Tensor, range], alignment: int, fixed: Mapping[Tensor, int] | None = None
) -> tuple[dict[Tensor, int], int]:
    """Return each offset and the block's size. The largest goes first, each in the lowest gap.

    `fixed` has the offsets of the tensors that have their places already.
    """
    offsets = dict(fixed or {})
    placed = [(at, at + aligned(x.nbytes, alignment), lives[x]) for x, at in offsets.items()]
    for tensor in sorted((x for x in lives if x not in offsets), key=lambda x: -x.nbytes):
        life, size, offset = lives[tensor], aligned(tensor.nbytes, alignment), 0
        for start, end, other in sorted(placed, key=lambda block: block[0]):
            if other.start < life.stop and life.start < other.stop and start < offset + size:
                offset = max(offset, end)
        placed.append((offset, offset + size, life))
        offsets[tensor] = offset
    return offsets, max((end for _, end, _ in placed), default=0)
