"""The flash and RAM of a measurement, and whether they leave the application its share."""

from typing import Any

from hil.errors import DoesNotFitError, SubjectError
from hil.gate.limits import Reserve
from hil.images.image import Image
from hil.logs.frames import Frames
from hil.targets.board import Board


def memory_fields(image: Image, frames: Frames) -> dict[str, Any]:
    arena, stack = frames.value("arena", "used"), frames.value("stack", "used")
    figures = {"arena_bytes": arena, "arena_persistent_bytes": frames.value("arena", "persistent")}
    if image.sizes is None or arena is None or stack is None:
        return dict(figures)
    set_up, heap = frames.value("stack", "set_up"), frames.value("heap", "used")
    most = max(stack, set_up or 0)
    if most == frames.value("stack", "capacity"):
        whose = "the function's `stack`" if image.keeps_memory else "the board's stack"
        # hil has no sources of an image that the user has built.
        whose = whose if image.sources else "the size of the stack that hil_serve runs on"
        when = " during set-up" * (most > stack)
        raise SubjectError(f"stack overflow: all {most:,} bytes were used{when}. Raise {whose}.")
    harness = image.sizes.harness
    if harness:
        own_stack = frames.value("stack", "harness") or 0
        harness = harness.changed(ram_bytes=harness.ram_bytes + own_stack)
    return figures | {
        "harness": harness,
        "stack_bytes": most,
        "set_up_stack_bytes": None if set_up is None else most - stack,
        "heap_bytes": heap or (0 if image.keeps_memory else None),
        "flash_bytes": image.sizes.flash_bytes,
        "ram_bytes": image.sizes.static_ram_bytes + arena + most + (heap or 0),
        "flash_symbols": image.sizes.flash_symbols,
        "ram_symbols": image.sizes.ram_symbols,
    }


def check_reserve(board: Board, reserve: Reserve, flash: int | None, ram: int | None) -> None:
    """Raise DoesNotFitError if these sizes leave less of the board than is reserved."""
    excesses = []
    for noun, used, reserved in (("flash", flash, reserve.flash), ("RAM", ram, reserve.ram)):
        region = getattr(board.memory, noun.lower(), None)
        if used and reserved and region and used + reserved > region.size:
            excesses.append(
                f"{used + reserved - region.size:,} bytes more {noun} than the board's "
                f"{region.size:,} ({used:,} used, {reserved:,} reserved)"
            )
    if excesses:
        raise DoesNotFitError(f"does not fit: it needs {' and '.join(excesses)}.")
