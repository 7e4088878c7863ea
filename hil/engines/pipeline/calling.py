"""How a function takes its tensors, and whether that suits its declaration."""

import enum
from collections.abc import Sequence

from hil.errors import InputError
from hil.images.signatures import Parameter
from hil.models.model import Model
from hil.text import counted


class Passing(enum.Enum):
    EACH = enum.auto()
    """A pointer to each tensor."""
    PACKED = enum.auto()
    """A pointer to the inputs and one to the outputs, each laid out as a structure is."""
    LISTS = enum.auto()
    """An array of pointers to the inputs, and one of pointers to the outputs."""


def passing_of(model: Model, name: str, parameters: Sequence[Parameter]) -> Passing:
    """Tell the way from a function's parameters. Raises InputError if they suit none."""
    depths = [parameter.depth for parameter in parameters]
    tensors = [
        (f"{side} {index}", tensor)
        for side, own in (("input", model.inputs), ("output", model.outputs))
        for index, tensor in enumerate(own)
    ]
    if depths == [2, 2]:
        return Passing.LISTS
    if depths == [1] * len(tensors):
        for (title, tensor), parameter in zip(tensors, parameters, strict=True):
            # Any tensor may be handed over as bytes.
            if parameter.type not in ("", "uint8", tensor.type) and not (
                parameter.type == "int8" and tensor.dtype.itemsize == 1
            ):
                raise InputError(
                    f"{model.path}: {title} is declared as {tensor.type}, but `{name}` takes a "
                    f"pointer to {parameter.type} for it."
                )
        return Passing.EACH
    if depths == [1, 1]:
        return Passing.PACKED
    wanted = ", ".join(["const void *"] * len(model.inputs) + ["void *"] * len(model.outputs))
    raise InputError(
        f"{model.path}: `{name}` takes {counted(len(depths), 'parameter')}, which are not one "
        f"pointer for each declared tensor. Wrap it in a function of ({wanted})."
    )
