"""What a device's ticks are."""

import enum


class Unit(enum.StrEnum):
    CYCLES = "cycles"
    """The cycles of silicon, which are the only ticks that a clock turns into time."""
    NPU_CYCLES = "NPU cycles"
    """The cycles of an accelerator, as a user's firmware prints them."""
    ESTIMATED_CYCLES = "estimated cycles"
    """The cycles of an NPU's clock that a model would take, which has been compiled and not run."""
    INSTRUCTIONS = "instructions"
    """The instructions that an emulator has executed."""
    NANOSECONDS = "nanoseconds"
    """The time on this computer."""
    MICROSECONDS = "microseconds"
    """A firmware of the user's that prints times, on silicon."""
    TICKS = "ticks"
    """Timer counts of unknown rate, as a user's firmware prints them."""

    @property
    def is_of_silicon(self) -> bool:
        """Whether it is the real time of a chip, which varies from run to run."""
        return self in (Unit.CYCLES, Unit.MICROSECONDS)
