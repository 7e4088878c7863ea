"""The rows of `hil estimate` as text and as JSON. The page shows the same text."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from hil.energy.figures import amount, duration
from hil.estimate.choice import MOST_CYCLES_AN_INSTRUCTION, Choice, Deadline
from hil.gate.fallbacks import explained
from hil.gate.metrics import Metric
from hil.measurement import NOT_RUN
from hil.report.details import Grid
from hil.report.figures import DASH, show
from hil.report.terminal import table
from hil.text import printable, some_of

NAMES = ("model", "board", "core", "runtime")
_NOTABLY_UNTUNED = 0.1
_FOR_TUNED_KERNELS = (
    "To know, use an int8 .tflite model. For a Cortex-M, also set HIL_TFLM_LIB and HIL_TFLM_ROOT "
    "to a TFLM library that is built with CMSIS-NN for this core"
)
_WORDS = {True: "yes", False: "no", None: "unknown"}
_WITH_PSRAM = "with PSRAM"
_WIDTH = 100


def milliseconds(value: float) -> str:
    """Give three figures, or all those before the point, and never an exponent."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0) if value > 0 else 0}f}"


def _time(choice: Choice) -> str:
    if choice.estimate:
        return milliseconds(choice.estimate.ms)
    return Deadline.UNKNOWN if choice.unknown else DASH


def core(choice: Choice) -> str:
    """Give the board's core and its clock, as in "M4, 64 MHz"."""
    name = choice.core.replace("cortex-m", "M").replace("plus", "+")
    name += choice.npu.replace("ethos-u", " + U")
    return f"{name}, {choice.clock_mhz:g} MHz" if choice.clock_mhz else name


def span(choice: Choice) -> str:
    if (own := choice.estimate) is None:
        return f"under {milliseconds(choice.most_ms)}" if choice.most_ms else DASH
    return f"{milliseconds(own.ms_low)} to {milliseconds(own.ms_high)}"


def _bytes(size: int | None) -> str:
    return DASH if size is None else f"{size:,}"


def quality(choice: Choice) -> str:
    if (own := choice.quality) is None:
        return DASH
    name = "" if own.name == "accuracy" else f"{own.name} "
    figure = show(Metric.ACCURACY, own.value, own.is_share)
    return own.errors or f"{name}{figure} {'of' if own.is_share else 'on'} {own.samples:,}"


def _fits(choice: Choice) -> str:
    if choice.fits is None and not choice.unknown:
        return "not run"
    return _WITH_PSRAM if choice.needs_psram else _WORDS[choice.fits]


def _fits_tflm(choice: Choice) -> str:
    if (own := choice.tflm) is None:
        return DASH
    return _fits(choice) if own.is_measured else _WORDS[own.fits]


def _tflm_arena(choice: Choice) -> str:
    if (own := choice.tflm) is None:
        return DASH
    return f"over {own.arena_bytes:,}" if own.uncounted else f"{own.arena_bytes:,}"


def _life(choice: Choice) -> str:
    if not (choice.energy and (life := choice.energy.life) and life.hours):
        return DASH
    ends = choice.energy.hours
    return duration(life.hours) + (f" ({' to '.join(map(duration, ends))})" if ends else "")


def _by_boards(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """Give each remark once, after all the boards that it holds for."""
    boards: dict[str, list[str]] = defaultdict(list)
    for board, remark in dict.fromkeys(remarks):
        boards[remark].append(board)
    return [f"{', '.join(names)}: {remark}" for remark, names in boards.items()]


def _energy_remarks(choice: Choice) -> Iterator[str]:
    if own := choice.energy:
        yield f"the power is taken as {own.active_mw:g} mW, from {own.source}."
        if own.life and own.life.reason:
            yield f"for {choice.model}, {own.life}."
    elif choice.wants_battery:
        yield (
            "no battery's life, because no active power is stated. "
            "Give --active-mw and --volts, or [power] in board.toml."
        )


def choice_grid(choices: Sequence[Choice], max_ms: float | None) -> Grid:
    """Lay the rows out. A column that would be empty is left out."""
    columns: dict[str, Callable[[Choice], str]] = {
        "model": lambda x: x.model,
        "board": lambda x: x.board,
        "core": core,
        "estimated ms": _time,
        "range": span,
        f"within {max_ms or 0:g} ms": lambda x: x.deadline(max_ms) or DASH,
        "fits": _fits,
        "fits TFLM": _fits_tflm,
        "estimated uJ": lambda x: amount(x.energy.microjoules) if x.energy else DASH,
        "battery": _life,
        "runtime": lambda x: f"{x.runtime}; {NOT_RUN}" if x.npu else x.runtime,
        "arena": lambda x: _bytes(x.arena_bytes),
        "RAM": lambda x: _bytes(x.ram_bytes),
        "flash": lambda x: _bytes(x.flash_bytes),
        "accuracy": quality,
        "TFLM's arena": _tflm_arena,
    }
    cells = {name: list(map(cell, choices)) for name, cell in columns.items()}
    cells = {name: own for name, own in cells.items() if set(own) != {DASH}}
    return Grid(list(cells), [list(row) for row in zip(*cells.values(), strict=True)])


def problems(choices: Sequence[Choice]) -> list[str]:
    """Give each reason once, with all the models and boards that it holds for."""
    boards = defaultdict(list)
    for choice in choices:
        if choice.reason:
            boards[choice.model, choice.runtime, choice.reason].append(choice.board)
        if choice.unknown:
            reason = f"its time is unknown, because {choice.unknown}."
            boards[choice.model, choice.runtime, reason].append(choice.board)
        for line in explained(choice.fallbacks):
            boards[choice.model, choice.runtime, f"on the CPU: {line}"].append(choice.board)
        if choice.estimate and choice.untuned_share > _NOTABLY_UNTUNED:
            reason = (
                "a product would be quicker, by an unknown amount, because hil has only portable "
                f"kernels for {choice.untuned_share:.0%} of this time. {_FOR_TUNED_KERNELS}."
            )
            boards[choice.model, choice.runtime, reason].append(choice.board)
        if choice.fits and choice.tflm and choice.tflm.reason:
            boards[choice.model, "under TFLM, worked out", choice.tflm.reason].append(choice.board)
    models = defaultdict(list)
    for (model, runtime, reason), names in boards.items():
        models[", ".join(names), runtime, reason].append(model)
    return [
        f"{', '.join(own)} on {names} ({runtime}): {reason}"
        for (names, runtime, reason), own in models.items()
    ]


def verdict(choices: Sequence[Choice], max_ms: float | None) -> str:
    """Answer the question in one sentence."""
    fitting = sum(bool(choice.fits) for choice in choices)
    text = f"Pairs of a model and a board that fit: {fitting} of {len(choices)}."
    if max_ms is None:
        return text
    outcomes = [choice.deadline(max_ms) for choice in choices]
    text += f" Within {max_ms:g} ms over the whole range: {outcomes.count(Deadline.MEETS)}."
    if close := outcomes.count(Deadline.MAY_MEET):
        text += f" Too close to tell: {close}."
    if unknown := outcomes.count(Deadline.UNKNOWN):
        text += f" Unknown: {unknown}."
    return text


def grounds(choices: Sequence[Choice]) -> Iterator[str]:
    """Say what the figures stand on, and what was not checked."""
    yield "Times are estimates from an emulator. Sizes are in bytes."
    if any(choice.npu for choice in choices):
        yield (
            f"For an NPU a model is {NOT_RUN}. Its sizes leave out the firmware around it, and "
            "its accuracy is the host reference's."
        )
    if any(choice.most_ms for choice in choices):
        most = MOST_CYCLES_AN_INSTRUCTION
        yield f"An unknown time is taken to be under {most} cycles for each instruction."
    yield from _by_boards((x.board, x.estimate.basis) for x in choices if x.estimate)
    yield from _by_boards((x.board, remark) for x in choices for remark in _energy_remarks(x))
    if any(choice.energy for choice in choices):
        yield "A board's power differs widely between set-ups, and the range leaves that out."
    if any(choice.tflm and not choice.tflm.is_measured for choice in choices):
        yield "TFLM's arena is worked out from the model's file, with CMSIS-NN on a Cortex-M."
    for model, operators in dict.fromkeys((x.model, x.tflm.uncounted) for x in choices if x.tflm):
        if operators:
            yield f"TFLM's arena for {model} leaves out the buffers of {some_of(operators, 3)}."
    run = [choice for choice in choices if choice.estimate and not choice.npu]
    unchecked = [choice.model for choice in run if choice.outputs_right is None]
    if unchecked:
        yield f"No reference has checked the outputs of {some_of(list(dict.fromkeys(unchecked)))}."
    if len({choice.quality.data for choice in choices if choice.quality}) > 1:
        yield "The models were scored on different samples, so their scores are not comparable."
    if not any(choice.quality for choice in choices):
        yield "For accuracy, give labelled samples with --data."


def choices_text(choices: Sequence[Choice], notes: Sequence[str], max_ms: float | None) -> str:
    grid = choice_grid(choices, max_ms)
    align = "".join("l" if name in NAMES else "r" for name in grid.headings)
    blocks = [[verdict(choices, max_ms), *problems(choices), *notes], list(grounds(choices))]
    wrapper = textwrap.TextWrapper(
        _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    texts = ["\n".join(wrapper.fill(printable(line)) for line in lines) for lines in blocks]
    return "\n\n".join([table(grid.headings, grid.rows, align), *texts])


def choice_json(choice: Choice, max_ms: float | None) -> dict[str, object]:
    time, score, tflm = choice.estimate, choice.quality, choice.tflm
    deadline, energy = choice.deadline(max_ms), choice.energy
    of_time = ("ms", "ms_low", "ms_high", "cycles", "basis", "correction")
    return {
        **{key: getattr(choice, key) for key in NAMES},
        **{key: getattr(time, key, None) for key in of_time},
        "npu": choice.npu or None,
        "is_only_compiled": bool(choice.npu),
        "cpu_layers": len(choice.fallbacks) if choice.npu and choice.fits else None,
        "clock_mhz": choice.clock_mhz,
        "instructions": time.instructions if time else choice.instructions,
        "is_backed": time is not None if choice.instructions else None,
        "unknown": choice.unknown or None,
        "untuned_share": choice.untuned_share,
        "deadline": deadline,
        "meets_deadline": None if max_ms is None else deadline is Deadline.MEETS,
        "energy_uj": energy and energy.microjoules,
        "active_mw": energy and energy.active_mw,
        "power_source": energy and energy.source,
        "battery_hours": energy and energy.life and energy.life.hours,
        "fits": choice.fits,
        "needs_psram": choice.needs_psram,
        "reason": choice.reason or None,
        **{key: getattr(choice, key) for key in ("arena_bytes", "flash_bytes", "ram_bytes")},
        "accuracy": score.value if score and score.name == "accuracy" else None,
        "score": score and {"name": score.name, "value": score.value, "samples": score.samples},
        "outputs_right": choice.outputs_right,
        "tflm_arena_bytes": tflm and tflm.arena_bytes,
        "tflm_arena_is_measured": tflm and tflm.is_measured,
        "tflm_fits": tflm and tflm.fits,
    }
