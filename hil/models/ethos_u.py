"""What a .tflite file says of itself once Vela has compiled it for an Ethos-U."""

import struct
from dataclasses import dataclass

from hil.errors import InputError
from hil.models.model import Layer, Model
from hil.models.offline_plan import offline_plan

OPERATOR = "ethos-u"
"""The operator that stands for each run of layers on the NPU."""

# The operator's first inputs are its commands, its weights, its scratch and its fast scratch.
_COMMANDS, _SCRATCH, _FAST_SCRATCH = 0, 2, 3
# A stream of commands opens with a tag, and has the NPU's configuration register at this offset.
_CONFIGURATION_OFFSETS = {b"COP1": 8, b"COP2": 40}
_PRODUCTS = ("u55", "u65", "u85")


@dataclass(frozen=True)
class Plan:
    """Where Vela has put the tensors. TFLM takes this plan in place of its own."""

    arena_bytes: int
    fast_bytes: int
    """The NPU's fast scratch. It is the arena itself, unless that lies in a slower memory."""
    has_cache: bool
    """Whether the fast scratch is known to be apart from the arena."""


def npu_layers(model: Model) -> list[Layer]:
    return [layer for layer in model.every_layer if layer.op == OPERATOR]


def accelerator_of(model: Model) -> str | None:
    """Return the NPU that a model is compiled for, or None if no part of it is."""
    if not (layers := npu_layers(model)):
        return None
    try:
        commands = layers[0].inputs[_COMMANDS]
        stream = commands.data if commands else b""
        [register] = struct.unpack_from("<I", stream, _CONFIGURATION_OFFSETS[stream[:4]])
        return f"ethos-{_PRODUCTS[register >> 28]}-{1 << (register & 0xF)}"
    except (IndexError, KeyError, struct.error):
        raise _damaged(model, "commands for the NPU") from None


def plan_of(model: Model) -> Plan:
    """Read the plan of a file that Vela has written."""
    try:
        scratches = [(x.inputs[_SCRATCH], x.inputs[_FAST_SCRATCH]) for x in npu_layers(model)]
    except IndexError:
        raise _damaged(model, "plan of the arena") from None
    if (placed := offline_plan(model)) is None:
        raise _damaged(model, "plan of the arena")
    pairs = [(slow, fast) for slow, fast in scratches if slow and fast]
    apart = {fast for slow, fast in pairs if fast is not slow}
    ends = (at + x.nbytes for x, at in placed.items() if x not in apart)
    return Plan(
        arena_bytes=max(ends, default=0),
        fast_bytes=max((fast.nbytes for _, fast in pairs), default=0),
        has_cache=any(slow.nbytes != fast.nbytes for slow, fast in pairs),
    )


def _damaged(model: Model, part: str) -> InputError:
    return InputError(f"{model.path}: hil cannot read its {part}. Compile the model again.")
