"""Gives addresses their functions: by DWARF, or by symbols where a library has none."""

import bisect
import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.constants import SH_FLAGS

from hil.images.cxx_names import demangled
from hil.images.elf import alias_rank, file_name, function_symbols, read_elf, read_fixed_names
from hil.images.segments import Segment

_ANONYMOUS = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]")
_PIECES = re.compile(r"\boperator(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?| \w+)|.", re.S)
_COPY = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|specialized|__uniq)(\.\d+)*)+$")
"""What a compiler adds to the name of a function's copy or part."""


def bare_name(declaration: str) -> str:
    """Drop the types from a C++ declaration, so that a change of type makes no new function."""
    kept, depth = "", 0
    for piece in _PIECES.findall(_ANONYMOUS.sub("", declaration)):
        if piece in ("<", "("):
            depth += 1
        elif piece in (">", ")"):
            depth -= 1
        elif not depth:
            kept += piece
    kept = re.sub(r"( (const|volatile|&&?))+(?=::|$)", "", kept).strip()
    return re.split(r"(?<!operator) ", kept)[-1] or declaration


@functools.lru_cache(maxsize=4096)
def function_name(symbol: str) -> str:
    """Return the name of the function that a symbol is, or is a copy or a part of."""
    symbol = _COPY.sub("", symbol)
    declaration = demangled(symbol)
    return bare_name(declaration) if declaration else symbol


UNREADABLE = (
    *(DWARFError, ELFError, LookupError, ValueError, TypeError),
    *(AssertionError, AttributeError, NotImplementedError, RecursionError),
)
"""What pyelftools raises on DWARF that is damaged, or of a kind that it does not know."""

_SCOPES = ("DW_TAG_namespace", "DW_TAG_class_type", "DW_TAG_structure_type", "DW_TAG_union_type")
_INLINED = "DW_TAG_inlined_subroutine"


class Function(NamedTuple):
    name: str
    file: str = ""
    line: int = 0
    """Where it is defined, or 0 without debugging information."""


class Frame(NamedTuple):
    function: Function
    line: int
    """The line of the function's file that runs, or that calls the next frame."""


Stack = tuple[Frame, ...]
"""The function that was called, and then each that is inlined into the one before."""


def _text(value: bytes) -> str:
    return value.decode(errors="replace")


def within(addresses: Sequence[int], spans: Sequence[range]) -> list[int]:
    """Return those of the sorted addresses that lie in any of the spans."""
    find = functools.partial(bisect.bisect_left, addresses)
    return sorted({at for x in spans for at in addresses[find(x.start) : find(x.stop)]})


def _origins(entry: Any) -> Iterator[Any]:
    """Yield an entry, and then those that it is an instance or the definition of."""
    yield entry
    for key in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if key in entry.attributes:
            yield from _origins(entry.get_DIE_from_attribute(key))


def _name(entries: Sequence[Any]) -> str:
    for entry in entries:
        if linkage := entry.attributes.get("DW_AT_linkage_name"):
            return function_name(_text(linkage.value))
    # GCC gives no linkage name to what only its own file can call.
    parts, entry = [], entries[-1]
    while entry is not None and (entry is entries[-1] or entry.tag in _SCOPES):
        if name := entry.attributes.get("DW_AT_name"):
            parts.append(bare_name(_text(name.value)))
        entry = entry.get_parent()
    return "::".join(reversed(parts))


class Units:
    """The units of an image. Only those whose code ran are read beyond their first entry.

    `is_linked` tells code from what the linker has dropped, whose DWARF stays, at about address 0.
    """

    def __init__(self, dwarf: Any, is_linked: Callable[[range], bool]) -> None:
        self._dwarf, self._is_linked = dwarf, is_linked
        self._files: dict[tuple[int, int], str] = {}
        self._functions: dict[int, Function] = {}

    def stacks(self, addresses: Sequence[int]) -> dict[int, Stack]:
        """Return the stack of each of the sorted addresses that a function's entry covers."""
        stacks: dict[int, Stack] = {}
        with contextlib.suppress(*UNREADABLE):
            for unit in self._dwarf.iter_CUs():
                with contextlib.suppress(*UNREADABLE):
                    stacks = self._stacks_in(unit, addresses) | stacks
        return stacks

    def _stacks_in(self, unit: Any, addresses: Sequence[int]) -> dict[int, Stack]:
        top = unit.get_top_DIE()
        if not (ran := within(addresses, list(filter(self._is_linked, self._spans(top))))):
            return {}
        chains: dict[int, list[Any]] = defaultdict(list)
        self._find_functions(top, ran, chains)
        rows = self._rows(unit, ran)
        return {at: self._stack(chain, rows[at]) for at, chain in chains.items()}

    def _spans(self, entry: Any) -> list[range]:
        attributes = entry.attributes
        if "DW_AT_ranges" in attributes:
            start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
            base, spans, offset = start.value if start else 0, [], attributes["DW_AT_ranges"].value
            for item in self._dwarf.range_lists().get_range_list_at_offset(offset, entry.cu):
                if hasattr(item, "base_address"):
                    base = item.base_address
                else:
                    shift = 0 if item.is_absolute else base
                    spans.append(range(item.begin_offset + shift, item.end_offset + shift))
            return spans
        if "DW_AT_high_pc" not in attributes:
            return []
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        return [range(low, high.value if "addr" in high.form else low + high.value)]

    def _find_functions(self, scope: Any, ran: list[int], chains: dict[int, list[Any]]) -> None:
        """Find the functions that were called. Scopes are entered only while some are missing."""
        children = list(scope.iter_children())
        for entry in (entry for entry in children if entry.tag == "DW_TAG_subprogram"):
            own = within(ran, list(filter(self._is_linked, self._spans(entry))))
            self._enter(entry, [at for at in own if at not in chains], chains)
        for entry in children:
            # A lambda's code is described inside the function that makes it.
            may_hold = entry.tag in (*_SCOPES, "DW_TAG_subprogram", "DW_TAG_lexical_block")
            if may_hold and entry.has_children and len(chains) < len(ran):
                self._find_functions(entry, ran, chains)

    def _enter(self, entry: Any, ran: list[int], chains: dict[int, list[Any]]) -> None:
        is_block = entry.tag == "DW_TAG_lexical_block"
        for at in () if is_block else ran:
            chains[at].append(entry)
        for child in entry.iter_children() if ran else ():
            if child.tag == "DW_TAG_lexical_block":
                self._enter(child, ran, chains)
            elif child.tag == _INLINED:
                self._enter(child, within(ran, self._spans(child)), chains)

    def _rows(self, unit: Any, ran: list[int]) -> dict[int, list[tuple[str, int]]]:
        """Return the files and lines of each address. GCC gives several, of which the last runs."""
        program = self._dwarf.line_program_for_CU(unit)
        rows: dict[int, list[tuple[str, int]]] = defaultdict(list)
        sequence: list[Any] = []
        for state in (entry.state for entry in program.get_entries() if entry.state):
            if not state.end_sequence:
                sequence.append(state)
                continue
            span = range(sequence[0].address if sequence else 0, state.address)
            starts = [row.address for row in sequence]
            for at in within(ran, [span]) if sequence and self._is_linked(span) else ():
                end = bisect.bisect_right(starts, at)
                alike = sequence[bisect.bisect_left(starts, starts[end - 1]) : end]
                rows[at] = [(self._file(unit, row.file), row.line) for row in alike]
            sequence = []
        return rows

    def _file(self, unit: Any, number: int) -> str:
        if (unit.cu_offset, number) not in self._files:
            program = self._dwarf.line_program_for_CU(unit)
            home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
            self._files[unit.cu_offset, number] = file_name(
                program, number, home.value if home else b""
            )
        return self._files[unit.cu_offset, number]

    def _function(self, entry: Any) -> Function:
        if entry.offset not in self._functions:
            entries = list(_origins(entry))
            files, lines = (
                [(x.cu, x.attributes[key].value) for x in entries if key in x.attributes]
                for key in ("DW_AT_decl_file", "DW_AT_decl_line")
            )
            place = (self._file(*files[0]), lines[0][1]) if files and lines else ("", 0)
            self._functions[entry.offset] = Function(_name(entries) or "(no name)", *place)
        return self._functions[entry.offset]

    def _stack(self, chain: Sequence[Any], rows: Sequence[tuple[str, int]]) -> Stack:
        functions = [self._function(entry) for entry in chain]
        calls = [entry.attributes.get("DW_AT_call_line") for entry in chain[1:]]
        lines = [call.value if call else 0 for call in calls]
        lines.append(next((line for file, line in rows[::-1] if file == functions[-1].file), 0))
        # An instruction that several lines share has none, and counts for the function's first.
        return tuple(Frame(x, line or x.line) for x, line in zip(functions, lines, strict=True))


NO_SYMBOL = "(code with no symbol)"
_TOMBSTONES = (0, 1)
"""The addresses that linkers give to the code that they drop."""


class Code:
    """The code of an ELF file, and the functions that it is made of."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._elf = elf = read_elf(path)
        self.sections = [
            Segment(section["sh_addr"], section.data())
            for section in elf.iter_sections("SHT_PROGBITS")
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
        ]
        # Of the symbols at one address, the best name comes first.
        symbols = sorted(
            function_symbols(elf), key=lambda x: (not x.size, alias_rank(x.name), x[:4])
        )
        self.entries = {symbol.name: symbol.address for symbol in symbols}
        """The address of each function, by its symbol."""
        self._symbols = list({symbol.address: symbol for symbol in reversed(symbols)}.values())
        self._symbols.sort()

    def bytes_at(self, address: int, count: int) -> bytes:
        """Return up to so many bytes, or none if the image has nothing there."""
        for start, data in self.sections:
            if 0 <= address - start < len(data):
                return data[address - start : address - start + count]
        return b""

    def stacks(self, addresses: Iterable[int]) -> dict[int, Stack]:
        ran, described = sorted(addresses), {}
        # DWARF that cannot be read leaves the symbols, which still account for every instruction.
        with contextlib.suppress(*UNREADABLE):
            if self._elf.get_section_by_name(".debug_info"):
                dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
                described = Units(dwarf, self._is_linked).stacks(ran)
        return {at: described.get(at) or (Frame(self._by_symbol(at), 0),) for at in ran}

    def _is_linked(self, span: range) -> bool:
        first = self._symbols[0] if self._symbols else None
        is_first = first and (first.address, first.size) == (span.start, len(span))
        return span.start not in _TOMBSTONES or bool(is_first)

    @functools.cached_property
    def _fixed_names(self) -> dict[int, str]:
        return read_fixed_names(self._path)

    def _by_symbol(self, address: int) -> Function:
        if not self.bytes_at(address, 1) and (name := self._fixed_names.get(address)):
            return Function(f"{name} (in ROM)")
        if at := bisect.bisect_right(self._symbols, address, key=lambda symbol: symbol.address):
            symbol = self._symbols[at - 1]
            # A function in assembly may not say how long it is.
            if address - symbol.address < symbol.size or not symbol.size:
                return Function(function_name(symbol.name), symbol.file)
        return Function(NO_SYMBOL)
