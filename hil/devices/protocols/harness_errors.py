"""What can go wrong with hil's harness, and the advice for each."""

from collections.abc import Sequence

from hil.errors import FarmError, HilError, LayerError, SubjectError
from hil.images.elf import largest_frame, locate
from hil.images.image import Firmware, Image
from hil.logs.diagnosis import Finding

_LARGE_FRAME = 1024


class WrongFirmwareError(FarmError):
    """Something answers, but it is not the image that was asked for."""


class UnknownCommandError(FarmError):
    """The firmware has an earlier harness than this hil."""


class NoMarkerError(FarmError):
    """The firmware's port has no marker pin."""


class StackOverflowError(SubjectError):
    """The core faulted with its stack pointer outside the stack."""


class StateLostError(FarmError):
    def __init__(self) -> None:
        super().__init__("a command was lost, so the model's state is no longer known.")


def check_for_wraps(ticks: Sequence[int], seconds: float, clock_hz: int) -> None:
    """Raise SubjectError if the host has waited about 2^32 ticks longer for each of several runs.

    While interrupts are masked, nothing on the core can count the wraps of a 32-bit counter.
    """
    if len(ticks) > 2 and 0.85 * seconds * clock_hz - sum(ticks) > len(ticks) << 31:
        raise SubjectError(
            f"the time cannot be counted: an inference took {seconds / len(ticks):.3g} s, but the "
            f"timer says {sum(ticks) / len(ticks) / clock_hz:.3g} s, so it has wrapped. Leave "
            "interrupts on, or give the firmware a stopwatch of 64 bits."
        )


def error_of(finding: Finding, firmware: Firmware) -> HilError:
    place = locate(firmware.elf, finding.pc) if firmware.elf and finding.pc else None
    what, stop, advice = finding.message.partition(". ")
    message = f"{what} in {place}{stop}{advice}." if place else f"{finding.message}."
    if not finding.is_subjects_fault:
        return FarmError(message)
    return SubjectError(message) if finding.layer is None else LayerError(message, finding.layer)


def overflow_advice(image: Image, place: str | None = None) -> str:
    """Return the end of a sentence about a full stack: whose code it is, and what to raise.

    A Cortex-M saves its PC on the stack that has overflowed, so there the `place` is not known.
    """
    functions = [model.code.function for model in image.model.members if model.code]
    place = place or " or ".join(dict.fromkeys(functions))
    text = f" in {place}." if place else "."
    frame = largest_frame(image.elf) if image.elf else None
    if frame and frame[1] >= _LARGE_FRAME:
        text += f" The largest frame is that of {frame[0]}, with {frame[1]:,} bytes."
    # hil has no sources of an image that the user has built.
    if not image.sources:
        return f"{text} Raise the size of the stack that hil_serve runs on."
    if image.keeps_memory:
        return f"{text} Raise the function's `stack` in benchmark.toml."
    return f"{text} Raise `memory.stack` in board.toml."
