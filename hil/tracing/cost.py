"""From a trace to the time on a board, by its pipeline, branches and memory, with a range."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hil.images.image import Image
from hil.measurement import Estimate
from hil.targets.board import Board, Memory
from hil.targets.timing import Cache, Timing
from hil.tracing import pipelines
from hil.tracing.evidence import evidence_for
from hil.tracing.instructions import FLOATS, Instruction, Kind, instructions_of
from hil.tracing.qemu import (
    Block,
    CacheShape,
    Fill,
    Layout,
    Misses,
    Source,
    Trace,
    stand_in,
    trace_inference,
)


class Constants(NamedTuple):
    """All that is fitted to silicon. figures/estimate_error.py fits them and prints them."""

    refill: float = 2.0
    """The cycles that a taken branch loses on the M4. Arm gives 1 to 3."""
    early_refill: float = 1.9
    """The same on the M33 and the M55."""
    constant_load: float = 0.5
    """The cycles lost on each load of a constant, whose bus also brings the instructions."""
    misprediction: float = 8.0
    """The cycles that the M7 and the M85 lose on a branch that they did not foresee."""
    line_fill: float = 6.2
    """The cycles of the bus until a core's own cache has the first word of a line from RAM."""


FITTED = Constants()


class Work(NamedTuple):
    """What one core did in a trace."""

    instructions: int
    floats: int
    """How many of the instructions are the FPU's arithmetic."""
    cycles: int
    """The pipeline's cycles, with no wait for memory and no refill after a branch."""
    jumps: int
    surprises: int


@dataclass(frozen=True)
class Core:
    pipeline: Callable[[Sequence[Instruction]], int]
    branches: Callable[[Work, Constants], float]
    has_own_caches: bool = False
    """Whether its caches hold RAM too, and give the wanted word before the rest of its line."""
    unaligned_load: int = 1
    """The further cycles of a load from an address that its size does not divide."""
    fetch_rate: int = 4
    """The bytes of code that it can run in a cycle."""


def _early_refills(work: Work, constants: Constants) -> float:
    return work.jumps * constants.early_refill


def _mispredictions(work: Work, constants: Constants) -> float:
    return work.surprises * constants.misprediction


CORES = {
    "cortex-m0plus": Core(pipelines.cortex_m0plus, lambda work, _: work.jumps, fetch_rate=2),
    "cortex-m4": Core(pipelines.cortex_m4, lambda work, c: work.jumps * c.refill),
    "cortex-m33": Core(pipelines.cortex_m33, _early_refills),
    "cortex-m7": Core(pipelines.cortex_m7, _mispredictions, has_own_caches=True, unaligned_load=3),
    "cortex-m55": Core(pipelines.cortex_m55, _early_refills, has_own_caches=True),
    "cortex-m85": Core(pipelines.cortex_m85, _mispredictions, has_own_caches=True),
}
_EVERYWHERE = range(0xFFFF_FFFF)
_IN_FLIGHT = 8
"""So many instructions before a block can still hold it up."""
_RARE = 16
"""A block that runs less often is costed with nothing before it, which is quicker."""


def _usual_predecessors(blocks: Sequence[Block]) -> dict[int, Block]:
    """Return the block that most often ran before the one at each address."""
    edges = [(block.jumps, block.target, block) for block in blocks]
    edges += [(x.runs - x.jumps, x.address + len(x.code), x) for x in blocks]
    return {address: block for count, address, block in sorted(edges) if count >= _RARE}


def work_of(trace: Trace, core: Core) -> Work:
    instructions = floats = cycles = jumps = surprises = 0
    predecessors = _usual_predecessors(trace.blocks)
    for block in trace.blocks:
        decoded, before = instructions_of(block), []
        if block.address in predecessors:
            before = instructions_of(predecessors[block.address])[-_IN_FLIGHT:]
        instructions += block.runs * len(decoded)
        floats += block.runs * sum(one.kind in FLOATS for one in decoded)
        cycles += block.runs * (core.pipeline(before + decoded) - core.pipeline(before))
        if decoded[-1].kind is Kind.LOOP_END:
            # The core counts the rounds of a low-overhead loop, and branches only in the first.
            jumps += min(block.jumps, block.runs - block.jumps)
        else:
            jumps += block.jumps
            surprises += block.surprises
    cycles += trace.unaligned * core.unaligned_load
    return Work(instructions, floats, cycles, jumps, surprises)


def _shape(cache: object, timing: Timing) -> CacheShape:
    if isinstance(cache, Cache):
        return CacheShape(cache.size, cache.line, cache.ways)
    return CacheShape(0, timing.flash_width, 1)


def layout_of(core: Core, timing: Timing, traced: Memory) -> Layout:
    """Return a chip's caches, at the addresses of the memory that is traced."""
    assert traced.flash is not None
    code = range(traced.flash.origin, traced.flash.origin + traced.flash.size)
    tcm = range(traced.ram.origin, traced.ram.origin + timing.tcm_bytes)
    data = None if timing.data_cache == "shared" else _shape(timing.data_cache, timing)
    direct = tcm if core.has_own_caches else _EVERYWHERE
    # A flash's own cache takes in only what its prefetch has not read in time (RM0444, 3.3.5).
    keeps_up = (timing.flash_wait_states or 0) < timing.flash_width / core.fetch_rate
    is_of_flash = data is not None and not core.has_own_caches
    keeps_only_targets = is_of_flash and timing.prefetch and keeps_up
    return Layout(code, direct, _shape(timing.instruction_cache, timing), data, keeps_only_targets)


def _reads_in_a_line(source: Source, timing: Timing) -> float:
    is_own = source is not Source.CODE and timing.data_cache != "shared"
    cache = timing.data_cache if is_own else timing.instruction_cache
    return max(1, _shape(cache, timing).line / timing.flash_width)


def _waits_on_a_bus(misses: Misses, pace: float, timing: Timing, constants: Constants) -> float:
    """Return the waits of a core that stands still until the flash answers."""
    if not timing.flash_wait_states:
        return 0
    read = timing.bus_divider * timing.flash_wait_states

    def wait(fill: Fill) -> float:
        line = read * _reads_in_a_line(fill.source, timing)
        is_on_the_code_bus = fill.source is Source.CODE or timing.data_cache == "shared"
        if timing.prefetch and is_on_the_code_bus and fill.is_in_sequence:
            return max(0, line - fill.gap * pace)
        return line

    return (
        misses.after_jumps * read
        + misses.constant_loads * constants.constant_load
        + sum(fill.lines * wait(fill) for fill in misses.fills)
    )


def _waits_of_own_caches(
    misses: Misses, pace: float, timing: Timing, constants: Constants
) -> float:
    """Return the waits of a core that runs on while the rest of a line arrives."""
    states = timing.flash_wait_states or 0
    of_ram = timing.bus_divider * constants.line_fill
    of_flash = of_ram + timing.bus_divider * states

    def wait(fill: Fill) -> float:
        first, rest = of_ram, 0.0
        if fill.source is not Source.VARIABLES and states:
            further_reads = _reads_in_a_line(fill.source, timing) - 1
            first, rest = of_flash, further_reads * timing.bus_divider * (states + 1)
        # A miss also waits for what is left of the line before it.
        return first + max(0, rest - fill.gap * pace)

    return (
        misses.after_jumps * of_flash
        # A line that a store missed is read, and later written back.
        + misses.writes * 2 * of_ram
        + sum(fill.lines * wait(fill) for fill in misses.fills)
    )


def cycles_of(
    work: Work, misses: Misses, core: Core, timing: Timing, constants: Constants = FITTED
) -> float:
    busy = work.cycles + core.branches(work, constants)
    pace = busy / work.instructions
    if core.has_own_caches:
        return busy + _waits_of_own_caches(misses, pace, timing, constants)
    return busy + _waits_on_a_bus(misses, pace, timing, constants)


_MOST_LAYOUTS = 32
"""The recorder takes no more in one run."""


def is_backed(board: Board) -> bool:
    """Say whether the board's core and memory are known well enough to cost a trace."""
    return board.core in CORES and bool(board.timing and board.timing.flash_wait_states is not None)


def _costed(trace: Trace, work: Work, traced: Board, board: Board) -> Estimate:
    assert board.timing is not None
    assert traced.memory is not None
    core, timing = CORES[board.core], board.timing
    misses = trace.misses[layout_of(core, timing, traced.memory)]
    evidence = evidence_for(board, work.floats / work.instructions)
    return Estimate(
        cycles=round(cycles_of(work, misses, core, timing)),
        instructions=work.instructions,
        clock_mhz=timing.clock_mhz,
        span=evidence.span,
        basis=evidence.basis,
    )


def estimate(image: Image, boards: Sequence[Board], timeout: float | None = None) -> list[Estimate]:
    """Trace an image that was built for the boards' common stand-in, and cost it for each."""
    if len(boards) > _MOST_LAYOUTS:
        parts = boards[:_MOST_LAYOUTS], boards[_MOST_LAYOUTS:]
        return [one for part in parts for one in estimate(image, part, timeout)]
    traced = stand_in(boards[0])
    assert traced is not None
    assert traced.memory is not None
    layouts = {
        layout_of(CORES[board.core], board.timing, traced.memory)
        for board in boards
        if board.timing and is_backed(board)
    }
    trace = trace_inference(image, traced, timeout, list(layouts))
    works = {core: work_of(trace, CORES[core]) for core in {board.core for board in boards}}
    return [_costed(trace, works[board.core], traced, board) for board in boards]
