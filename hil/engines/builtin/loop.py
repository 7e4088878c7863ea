"""A WHILE whose subgraphs have been wired to its tensors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hil.models.model import Layer


@dataclass(frozen=True, eq=False)
class Loop(Layer):
    """Its outputs carry values from turn to turn. Its last input is the condition's result."""

    entry: tuple[Layer, ...]
    condition: tuple[Layer, ...]
    body: tuple[Layer, ...]


def unrolled(layers: Iterable[Layer]) -> Iterator[Layer]:
    """Yield every layer. A loop stands before and after its own, since its tensors outlive them."""
    for layer in layers:
        yield layer
        if isinstance(layer, Loop):
            yield from unrolled((*layer.entry, *layer.condition, *layer.body))
            yield layer
