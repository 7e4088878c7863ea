"""The parameters of functions, as an ELF file's debugging information has them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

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
    with elf.open("rb") as file:
        image = ELFFile(file)
        for unit in image.get_dwarf_info().iter_CUs() if image.has_dwarf_info() else ():
            top = unit.get_top_DIE()
            for entry in top.iter_children() if _text(top, "DW_AT_name") in names else ():
                has = entry.attributes.keys()
                is_defined = "DW_AT_external" in has and "DW_AT_declaration" not in has
                if entry.tag == "DW_TAG_subprogram" and is_defined:
                    own = (x for x in entry.iter_children() if x.tag == "DW_TAG_formal_parameter")
                    found[_text(entry, "DW_AT_name")] = list(map(_parameter, own))
    return found
