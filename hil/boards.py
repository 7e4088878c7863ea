"""Boards: a folder each, with board.toml and the port's sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from hil.errors import InputError
from hil.files import read_toml
from hil.schema import Name, Schema
from hil.text import suggestion

_Macro = Annotated[str, pydantic.StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
_UsbId = Annotated[str, pydantic.StringConstraints(to_lower=True, pattern=r"^\w{4}:\w{4}$")]
_REMOVABLE = pydantic.BeforeValidator(lambda value: None if value is False else value)
"""`false` takes away what the extended board has."""

PLATFORM = "platform.repl"
_SLOWEST_BYTES_A_SECOND = 500
"""A slow probe moves 2 kB a second, and an image crosses it up to three times."""


class Region(Schema):
    origin: pydantic.NonNegativeInt
    size: pydantic.PositiveInt


class Memory(Schema):
    ram: Region
    flash: Annotated[Region | None, _REMOVABLE] = None
    """Without it, the image is loaded into RAM and runs there."""
    vectors: int | None = None
    """Where the core finds its vector table, if not at the start of the code."""
    stack: Annotated[int, pydantic.Field(ge=1024, multiple_of=16)] = 16384


class Qemu(Schema):
    machine: Name


class ChipId(Schema):
    address: pydantic.NonNegativeInt
    mask: pydantic.PositiveInt = 0xFFFF_FFFF
    value: pydantic.NonNegativeInt


class PyOcd(Schema):
    target: Name
    pack: str | None = None
    """A CMSIS pack in the board's folder, for a target that pyOCD does not know."""
    chip_id: Annotated[ChipId | None, _REMOVABLE] = None
    """Read before anything is written, so that another kind of board is left alone."""
    jlink_device: Annotated[str | None, _REMOVABLE] = None
    """The chip's name in SEGGER's library. Without it, a J-Link writes about 2 kB a second."""
    frequency: pydantic.PositiveInt = 4_000_000
    connect_mode: Literal["halt", "pre-reset", "under-reset", "attach"] = "halt"


class Esptool(Schema):
    chip: Name


class Virtual(Schema):
    counts_per_instruction: pydantic.PositiveInt = 1
    """How far the emulator advances the cycle counter for each instruction."""
    access_port: Annotated[int, pydantic.Field(ge=0, le=255)] = 0
    """The debug access port that the chip's core is behind."""


class Board(Schema):
    name: Name
    folders: tuple[Path, ...]
    """Its own folder last, after those of the boards it extends. A later file hides an earlier."""
    description: str = ""
    arch: Literal["cortex-m", "xtensa", "host"]
    cpu: str = ""
    fpu: Annotated[str | None, _REMOVABLE] = None
    runtime: Name = "builtin"
    memory: Memory | None = None
    defines: dict[_Macro, int] = {}
    baud: pydantic.PositiveInt = 115_200
    usb: tuple[_UsbId, ...] = ()
    flash_timeout: Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)] = 120
    qemu: Annotated[Qemu | None, _REMOVABLE] = None
    pyocd: Annotated[PyOcd | None, _REMOVABLE] = None
    esptool: Annotated[Esptool | None, _REMOVABLE] = None
    virtual: Virtual = Virtual.model_construct()

    @pydantic.model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.is_host and not (self.cpu and self.memory):
            raise ValueError("a board needs cpu and [memory], or a board that it extends")
        if not self.is_host and sum(map(bool, (self.qemu, self.pyocd, self.esptool))) != 1:
            raise ValueError("a board needs just one of [qemu], [pyocd] and [esptool]")
        return self

    @property
    def is_host(self) -> bool:
        return self.arch == "host"

    @property
    def flasher(self) -> str | None:
        """None for a board that exists only in software."""
        return "pyOCD" if self.pyocd else "esptool" if self.esptool else None

    def flash_seconds(self, size: int) -> float:
        """Return how long the flasher may take over so many bytes, unless board.toml says."""
        is_stated = "flash_timeout" in self.model_fields_set
        return self.flash_timeout + (0 if is_stated else size // _SLOWEST_BYTES_A_SECOND)

    def file(self, name: str) -> Path | None:
        """A file of this board's, or of one that it extends."""
        return next((f / name for f in reversed(self.folders) if (f / name).exists()), None)


def board_names(roots: Sequence[Path]) -> list[str]:
    return sorted({file.parent.name for root in roots for file in root.glob("*/board.toml")})


def load_board(name: str, roots: Sequence[Path]) -> Board:
    """The board from the first of `roots` that has it."""
    folders: list[Path] = []
    settings: dict[str, Any] = {}
    wanted: object = name
    while wanted is not None:
        folder = _find(str(wanted), roots, folders)
        own = read_toml(folder / "board.toml")
        wanted = own.pop("extends", None)
        settings = _merged(own, settings)
        folders.insert(0, folder)
    return Board.parse({**settings, "name": name, "folders": folders}, folders[-1] / "board.toml")


def _find(name: str, roots: Sequence[Path], children: Sequence[Path]) -> Path:
    """Passing over `children` lets a project's board extend the shipped one of the same name."""
    known = board_names(roots)
    where = f"{children[0] / 'board.toml'}: " if children else ""
    if name not in known:
        raise InputError(f"{where}no board is called {name}. {suggestion(name, known)}")
    for root in roots:
        if (root / name / "board.toml").is_file() and root / name not in children:
            return root / name
    raise InputError(f"{where}extends = {name!r} leads in a circle.")


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merged(base[key], over[key])
    return merged
