"""What an ELF file says about sizes, addresses and the parameters of functions."""

import io
import itertools
import posixpath
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from hil.images.links import real
from hil.measurement import HarnessShare
from hil.schema import Schema

MIN_SYMBOL_BYTES = 128

_PADDING = re.compile(r"dummy|noload")
"""ESP-IDF's sections that only skip addresses. It also marks its constants in flash as writable."""
_DISCARDED = (".ARM.ex", ".eh_frame")
_CONSTANT = (".vectors", ".text", ".rodata", ".flash.text", ".flash.rodata")
_SYMBOL_LAYOUTS = {32: "IIIBBH", 64: "IBBHQQ"}
_FUNCTION, _FILE, _LOCAL, _VISIBLE = 2, 4, 0, 0
_SPECIAL_SECTIONS: dict[int, int | str] = {0: "SHN_UNDEF", 0xFFF1: "SHN_ABS", 0xFFF2: "SHN_COMMON"}


class Sizes(Schema):
    flash_bytes: int
    """All that is loaded: code, constants and the initial values of variables."""
    static_ram_bytes: int
    arena_capacity: int | None
    """The RAM left for the arena, negative when it has run out; None if decided at run time."""
    flash_symbols: dict[str, int]
    ram_symbols: dict[str, int]
    harness: HarnessShare | None = None


class Symbol(NamedTuple):
    address: int
    size: int
    name: str
    file: str
    """The name of its source, which only a static symbol tells."""
    section: int | str
    is_function: bool


def read_elf(path: Path) -> Any:
    return ELFFile(io.BytesIO(path.read_bytes()))


def read_symbols(elf: Any) -> list[Symbol]:
    """Unpack the tables in one go. pyelftools takes ten times as long over each symbol."""
    found, file = [], ""
    layout = ("<" if elf.little_endian else ">") + _SYMBOL_LAYOUTS[elf.elfclass]
    for table in (x for x in elf.iter_sections() if isinstance(x, SymbolTableSection)):
        names, content = table.stringtable.data() + b"\0", table.data()
        whole = content[: len(content) - len(content) % struct.calcsize(layout)]
        for start, *fields in struct.iter_unpack(layout, whole):
            # A 64-bit symbol has its address and its size last.
            fields = fields if elf.elfclass == 32 else fields[3:] + fields[:3]
            address, size, info, other, index = fields
            name = names[start : names.find(0, start)].decode(errors="replace")
            if info & 0xF == _FILE:
                file = name
            # The linker makes a hidden symbol local, and lists it under any file.
            is_static = info >> 4 == _LOCAL and other & 0x7 == _VISIBLE
            place = _SPECIAL_SECTIONS.get(index, index)
            is_function = info & 0xF == _FUNCTION
            found.append(Symbol(address, size, name, file if is_static else "", place, is_function))
    return found


def _code_address(elf: Any, address: int) -> int:
    """On Arm, the low bit of a code address only says "Thumb"."""
    return address & ~1 if elf["e_machine"] == "EM_ARM" else address


def function_symbols(elf: Any) -> list[Symbol]:
    defined = (x for x in read_symbols(elf) if x.is_function and x.section != "SHN_UNDEF")
    return [x._replace(address=_code_address(elf, x.address)) for x in defined]


def alias_rank(name: str) -> tuple[bool, int, str]:
    """Order the names of one thing, so that the one that a programmer would write is first."""
    return "." in name, len(name), name


def _without_aliases(symbols: list[Symbol]) -> list[Symbol]:
    worst_first = sorted(symbols, key=lambda symbol: alias_rank(symbol.name), reverse=True)
    return list({(x.section, x.address, x.size): x for x in worst_first}.values())


def _by_name(symbols: list[Symbol], sections: dict[int, int]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for symbol in _without_aliases(symbols):
        if symbol.section in sections:
            sizes["(model)" if symbol.name.startswith("model_") else symbol.name] += symbol.size
    return {name: size for name, size in sorted(sizes.items()) if size >= MIN_SYMBOL_BYTES}


def _loaded(elf: Any, constants: Sequence[int | str] = ()) -> Iterator[tuple[int, Any, int, int]]:
    """Yield each section that takes memory, with its index and its bytes of flash and of RAM."""
    for index, section in enumerate(elf.iter_sections()):
        flags, size = section["sh_flags"], section["sh_size"]
        if flags & SH_FLAGS.SHF_ALLOC and not _PADDING.search(section.name):
            is_constant = index in constants or section.name.startswith(".flash")
            is_variable = flags & SH_FLAGS.SHF_WRITE and not is_constant
            in_flash = 0 if section["sh_type"] == "SHT_NOBITS" else size
            yield index, section, in_flash, size if is_variable else 0


def _harness_share(
    objects: Sequence[Path], linked: set[str], large: set[str]
) -> HarnessShare | None:
    """Add up the sections of these object files that the linker has kept."""
    flash = ram = 0
    names: set[str] = set()
    for path in objects:
        try:
            elf = read_elf(path)
        except ELFError:
            # With link-time optimisation an object holds no machine code.
            return None
        symbols = [
            symbol for symbol in read_symbols(elf) if symbol.size and symbol.name[:2] != ".L"
        ]
        for index, section, in_flash, in_ram in _loaded(elf):
            own = {symbol.name for symbol in symbols if symbol.section == index}
            is_dropped = own and linked and not own & linked
            if not (is_dropped or section.name.startswith(_DISCARDED)):
                flash, ram = flash + in_flash, ram + in_ram
                names |= own & large
    if not flash:
        return None
    return HarnessShare(flash_bytes=flash, ram_bytes=ram, symbols=tuple(sorted(names)))


def _outside(start: int, size: int, places: Sequence[range]) -> int:
    """Count the bytes of a stretch of memory that lie in none of the places."""
    count, at, end = 0, start, start + size
    for place in sorted(places, key=lambda place: place.start):
        count, at = count + max(min(place.start, end) - at, 0), max(at, place.stop)
    return count + max(end - at, 0)


def read_sizes(
    path: Path, harness_objects: Sequence[Path] = (), not_variables: Sequence[range] = ()
) -> Sizes:
    """Read the sizes. What lies at the addresses in `not_variables` does not count as RAM."""
    elf = read_elf(path)
    symbols = read_symbols(elf)
    # hil's linker scripts put the constructors among the constants, which marks all as writable.
    constants = [symbol.section for symbol in symbols if symbol.name == "hil_constructors_start"]
    sections = list(_loaded(elf, constants))
    flash = {index: size for index, _, size, _ in sections if size}
    ram = {at: _outside(x["sh_addr"], size, not_variables) for at, x, _, size in sections if size}
    variables = [x._replace(size=_outside(x.address, x.size, not_variables)) for x in symbols]
    flash_symbols, ram_symbols = _by_name(symbols, flash), _by_name(variables, ram)
    addresses = {symbol.name: symbol.address for symbol in symbols}
    start, end = addresses.get("hil_arena_start"), addresses.get("hil_arena_end")
    return Sizes(
        flash_bytes=sum(flash.values()),
        static_ram_bytes=sum(ram.values()),
        arena_capacity=end - start if start and end else None,
        flash_symbols=flash_symbols,
        ram_symbols=ram_symbols,
        harness=_harness_share(harness_objects, set(addresses), {*flash_symbols, *ram_symbols}),
    )


def constant_sections(path: Path) -> dict[int, bytes]:
    return {s["sh_addr"]: s.data() for s in read_elf(path).iter_sections() if s.name in _CONSTANT}


def read_fixed_names(path: Path) -> dict[int, str]:
    """Return the names that a linker script has given to addresses, as it does to a ROM's code."""
    fixed = [symbol for symbol in read_symbols(read_elf(path)) if symbol.section == "SHN_ABS"]
    worst_first = sorted(fixed, key=lambda symbol: alias_rank(symbol.name), reverse=True)
    return {symbol.address: symbol.name for symbol in worst_first if symbol.address}


def entry_point(path: Path) -> int:
    return int(read_elf(path)["e_entry"])


def locate(path: Path, address: int) -> str | None:
    """Return "function (file:line)" for an address in the code, or None if it is outside."""
    elf = read_elf(path)
    address = _code_address(elf, address)
    for symbol in function_symbols(elf):
        if 0 <= address - symbol.address < symbol.size:
            line = _source_line(elf, address, symbol.address)
            return f"{symbol.name} ({line})" if line else symbol.name
    return None


def largest_frame(path: Path) -> tuple[str, int] | None:
    """Return the place of the function with the largest stack frame, and that frame's bytes."""
    elf, frames = read_elf(path), []
    if elf.has_dwarf_info() and (dwarf := elf.get_dwarf_info()).has_CFI():
        # The linker leaves the entries of dropped functions at address 0.
        for entry in (x for x in dwarf.CFI_entries() if x.header.get("initial_location")):
            size = max(row["cfa"].offset or 0 for row in entry.get_decoded().table)
            frames.append((size, entry.header["initial_location"]))
    for size, address in sorted(frames, reverse=True):
        if place := locate(path, address):
            return place, size
    return None


def _source_line(elf: Any, address: int, function: int) -> str | None:
    if not elf.has_dwarf_info():
        return None
    dwarf = elf.get_dwarf_info()
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        states = [entry.state for entry in program.get_entries() if entry.state] if program else []
        sequence_start = None
        for state, following in itertools.pairwise(states):
            if state.end_sequence:
                sequence_start = None
                continue
            if sequence_start is None:
                sequence_start = state.address
            # The linker leaves the lines of dropped functions at address 0, over real code.
            alive = sequence_start != 0 or function == 0
            if alive and state.line and state.address <= address < following.address:
                return f"{file_name(program, state.file)}:{state.line}"
    return None


def file_name(program: Any, number: int, home: bytes = b"") -> str:
    """Return the path of a file of a line program. `home` is where the compiler ran."""
    # DWARF numbers files and folders from 1 before version 5, and from 0 since.
    first = 0 if program.header.version >= 5 else 1
    entry = program["file_entry"][number - first]
    folder = program["include_directory"][entry.dir_index - first] if entry.dir_index else b""
    name = posixpath.normpath(posixpath.join(home, folder, entry.name)).decode(errors="replace")
    return str(real(Path(name)))


_WRAPPERS = ("typedef", "const_type", "volatile_type", "restrict_type", "array_type")
_KINDS = {2: "bool", 4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint"}
"""The values of DW_AT_encoding (DWARF 5, section 7.8)."""


@dataclass(frozen=True)
class Parameter:
    depth: int
    """How many pointers lead to its value."""
    type: str
    """The type of that value by NumPy's name, or "" for void and for structures."""


def _parameter(entry: Any) -> Parameter:
    depth = 0
    while "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        kind = entry.tag.removeprefix("DW_TAG_")
        if kind == "base_type":
            name = _KINDS.get(entry.attributes["DW_AT_encoding"].value, "")
            bits = 8 * entry.attributes["DW_AT_byte_size"].value
            return Parameter(depth, name if name in ("", "bool") else f"{name}{bits}")
        if kind in ("pointer_type", "reference_type"):
            depth += 1
        elif kind not in _WRAPPERS:
            break
    return Parameter(depth, "")


def _text(entry: Any, attribute: str) -> str:
    found = entry.attributes.get(attribute)
    return found.value.decode(errors="replace") if found else ""


def signatures(elf: Path, sources: Collection[Path]) -> dict[str, list[Parameter]]:
    """Return the parameters of each global function that these source files define."""
    found, names = {}, set(map(str, sources))
    image = read_elf(elf)
    for unit in image.get_dwarf_info().iter_CUs() if image.has_dwarf_info() else ():
        top = unit.get_top_DIE()
        for entry in top.iter_children() if _text(top, "DW_AT_name") in names else ():
            has = entry.attributes.keys()
            is_defined = "DW_AT_external" in has and "DW_AT_declaration" not in has
            if entry.tag == "DW_TAG_subprogram" and is_defined:
                own = (x for x in entry.iter_children() if x.tag == "DW_TAG_formal_parameter")
                found[_text(entry, "DW_AT_name")] = list(map(_parameter, own))
    return found
