"""What one benchmark gave on one device, and the parts that this is made of."""

import functools
from typing import TYPE_CHECKING, Self

import pydantic

from hil.energy.figures import KEY, Battery, Energy, Life, life_of
from hil.measurement.quality import (
    Quality,
    SampleResult,
    Score,
    Stream,
    sample_key,
    share_right,
    split_name,
)
from hil.measurement.timing import (
    Estimate,
    FunctionResult,
    Latency,
    LayerResult,
    Modelled,
    Peak,
    StageResult,
    Timing,
    WorstCase,
)
from hil.schema import Schema
from hil.text import digest

if TYPE_CHECKING:
    from hil.logs.frames import Frames

__all__ = [
    "BUILT_FOR",
    "COMPILED_FILES",
    "CPU_ESTIMATOR",
    "FLAGS",
    "HARNESS_SOURCES",
    "MACHINE_CODE",
    "MEASURED_CLOCK",
    "NOT_RUN",
    "UNMEASURED_CONSTRUCTORS",
    "VELA",
    "Alone",
    "Answers",
    "Consumption",
    "Estimate",
    "Fallback",
    "FunctionResult",
    "HarnessShare",
    "Latency",
    "LayerResult",
    "LogReading",
    "Measurement",
    "Memory",
    "Modelled",
    "Origin",
    "Peak",
    "Placement",
    "Printing",
    "Quality",
    "SampleResult",
    "Score",
    "StageResult",
    "Stream",
    "Timing",
    "WorstCase",
    "file_mark",
    "sample_key",
    "share_right",
    "split_name",
]

FLAGS, BUILT_FOR = "compiler flags", "built for"
"""Keys of the provenance. An image of the user's may also have the flags "of" single files."""
COMPILED_FILES = "compiled files"
"""The key of the `file_mark` of each source file whose flags are known."""
MACHINE_CODE = "machine code"
"""The key of a digest of the code in an image of the user's, which leaves its constants out."""
HARNESS_SOURCES = ("firmware/harness/", "firmware/arch/", "firmware/idf/", "board/")
"""The sources that an image has only because hil measures it."""
MEASURED_CLOCK = {"clock_hz": "measured"}
"""The fact of a provenance that says that the host has measured the clock, to about 2%."""
UNMEASURED_CONSTRUCTORS = "unmeasured constructors"
"""The key of the libraries whose constructors have run before the harness could measure them."""
VELA, CPU_ESTIMATOR = "Vela", "estimator of the CPU's layers"
"""The keys of the two tools whose estimates make up the time of a model that is only compiled."""
NPU_CLOCK = "Vela's core_clock"
"""The key of the hertz that the estimated cycles of such a model are counted in."""
NOT_RUN = "compiled, not run"


def file_mark(name: str) -> str:
    return digest(name.encode(), length=5)


class HarnessShare(Schema):
    """The part of an image's flash and RAM that comes from HARNESS_SOURCES."""

    flash_bytes: int
    ram_bytes: int
    symbols: tuple[str, ...] = ()

    def without_symbols(self) -> "HarnessShare":
        return self.changed(symbols=())


class Alone(Schema):
    """The sizes that one of an image's models has in an image of its own."""

    benchmark: str
    arena_bytes: int
    flash_bytes: int
    ram_bytes: int


class Memory(Schema):
    arena_bytes: int | None = None
    arena_persistent_bytes: int | None = None
    pools: dict[str, int] = {}
    """The bytes of each pool that a runner's log reports beside its arena."""
    arena_pools: dict[str, int] = {}
    """The parts of the arena by their names, if its engine has several pools."""
    stack_bytes: int | None = None
    set_up_stack_bytes: int | None = None
    """The part of that which only set-up needs, and no inference."""
    heap_bytes: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    """Variables, and what is used of the arena, the stack and the heap."""
    alone: tuple[Alone, ...] = ()
    harness: HarnessShare | None = None
    flash_symbols: dict[str, int] = {}
    ram_symbols: dict[str, int] = {}


class Consumption(Schema):
    figures: dict[str, float] = {}
    """The figures of the metrics that have no field of their own, by their keys."""
    energy: Energy | None = None
    unmetered: str = ""
    """Why the device's meter gave no figure."""
    battery: Life | None = None


class Fallback(Schema):
    """A layer that an NPU leaves to the CPU."""

    index: int
    op: str
    reason: str
    advice: str
    """What to change in the model."""

    def __str__(self) -> str:
        return f"layer {self.index} {self.op}"


class Placement(Schema):
    is_only_compiled: bool = False
    """Whether nothing has run. Its time is then an estimate, and its scores are the host's."""
    cpu_layers: int | None = None
    fallbacks: tuple[Fallback, ...] = ()


class LogReading(Schema):
    """What the gate must know of figures that a firmware has printed in a format of its own."""

    # Stored run records may have keys here that nothing reads.
    model_config = pydantic.ConfigDict(extra="ignore")

    unjudged: dict[str, str] = {}
    """The log's figures that are not gated, each with the reason."""
    unitless: tuple[str, ...] = ()
    """The scores that are taken for shares, and could be percentages."""


class Answers(Schema):
    """What the class scores of a log's inferences have in common."""

    constant: tuple[str, ...] = ()
    """The best class of each model that gives the very same scores every time."""


class Printing(Schema):
    """How the figures were read, if the firmware has printed them in a format of its own."""

    log_patterns: tuple[str, ...] = ()
    reading: LogReading | None = None
    answers: Answers | None = None
    """It is None if the log has too few class scores to tell."""
    log_notes: tuple[str, ...] = ()
    """What was left out or assumed in reading a firmware's own log."""
    is_summed: bool = False
    """Whether that log has no total, so that the latency is the sum of the layers in it."""
    may_be_cut: bool = False
    """Whether that log ends in one of its figures, with no line end."""


class Origin(Schema):
    """What was measured, where, and what it was made of."""

    benchmark: str
    board: str
    virtual: bool = False
    runtime: str
    build_id: str
    provenance: dict[str, str] = {}
    source_paths: dict[str, str] = {}
    """Where the sources that `provenance` names are in the user's project, if elsewhere."""
    histories: dict[str, str] = {}
    """The commits and files behind each revision that is not the baseline's, by that change."""
    retries: int = 0
    flashed: bool | None = None
    """Whether the image had to be written. It is None for a device with no flasher."""
    serial_log: bytes = pydantic.Field(default=b"", exclude=True, repr=False)

    @property
    def label(self) -> str:
        return f"{self.board}-virtual" if self.virtual else self.board


class Measurement(Printing, Placement, Consumption, Quality, Memory, Timing, Origin):
    """It has the fields of all its parts. Those of a part that was not measured are empty."""

    @classmethod
    def of(
        cls,
        origin: Origin,
        timing: Timing,
        *parts: Memory | Quality | Consumption | Placement | Printing,
    ) -> Self:
        """Put together the parts that a dialect has measured."""
        fields = {key: value for part in (origin, timing, *parts) for key, value in part}
        measurement = cls(**fields)
        return measurement.with_energy(measurement.energy)

    def with_energy(self, energy: Energy | None) -> Self:
        """Add what a meter has measured, as a figure to gate and as a part of the provenance."""
        if energy is None:
            return self
        return self.changed(
            energy=energy,
            figures=self.figures | {KEY: energy.microjoules},
            provenance=self.provenance | ({"meter": energy.meter} if energy.meter else {}),
        )

    def with_battery(self, battery: Battery | None) -> Self:
        if battery is None:
            return self
        if (figure := self.figures.get(KEY)) is None:
            return self.changed(battery=Life(battery=battery, reason="no energy was measured"))
        seconds, volts = self.milliseconds and self.milliseconds / 1000, None
        if self.energy:
            seconds, volts = self.energy.inference_seconds, self.energy.power.volts
        return self.changed(battery=life_of(battery, figure, seconds, volts))

    @property
    def title(self) -> str:
        return f"{self.benchmark} on {self.label} ({self.standing})"

    @property
    def standing(self) -> str:
        """Name its runtime, and say so if nothing has run."""
        return f"{self.runtime}; {NOT_RUN}" if self.is_only_compiled else self.runtime

    @property
    def stride_share(self) -> float | None:
        """The share of a stream's stride that the slowest inference takes on a real board."""
        if self.stream and self.tick_rate and self.longest and self.unit.is_of_silicon:
            return self.longest / self.tick_rate / self.stream.stride
        return None

    @functools.cached_property
    def frames(self) -> "Frames":
        from hil.logs.parse import parse_log

        return parse_log(self.serial_log, patterns=self.log_patterns)

    def __repr__(self) -> str:
        return f"<Measurement of {self.title}>"
