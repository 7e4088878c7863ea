"""Reads the image of a firmware that the user has built."""

import io
from collections.abc import Sequence
from pathlib import Path

import intelhex
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from hil.errors import InputError, SubjectError
from hil.images.architectures.table import ARCHITECTURES
from hil.images.elf import read_sizes
from hil.images.image import Firmware
from hil.images.segments import MAX_IMAGE_BYTES, Segment, idf_segments, program_segments
from hil.system.files import read_bytes, read_text, write_atomically
from hil.system.paths import cache_folder
from hil.targets.board import Board
from hil.text import digest


def read_firmware(image: Path | Sequence[tuple[int, Path]], board: Board) -> Firmware:
    """Read an ELF file, a HEX file, an ESP-IDF build folder, or BIN files with their addresses."""
    if isinstance(image, Path):
        elf, segments = _read_image(image, board)
    else:
        elf, segments = None, tuple(Segment(at, read_bytes(f, MAX_IMAGE_BYTES)) for at, f in image)
    if not any(segment.data for segment in segments):
        raise InputError(
            f"{image if isinstance(image, Path) else image[0][1]}: the image is empty."
        )
    build_id = digest(*(b"%d:%s" % segment for segment in segments))
    if elf:
        kept = cache_folder() / "images" / build_id / "firmware.elf"
        write_atomically(kept, read_bytes(elf, MAX_IMAGE_BYTES))
        elf = kept
    _check_fit(board, segments)
    sizes = read_sizes(elf) if elf else None
    return Firmware(
        build_id=build_id, provenance={"image": build_id}, elf=elf, sizes=sizes, segments=segments
    )


def _read_image(path: Path, board: Board) -> tuple[Path | None, tuple[Segment, ...]]:
    if path.is_dir():
        if not board.espressif_chip:
            raise InputError(f"{path}: an ESP-IDF build folder does not suit {board.name}.")
        return next(path.glob("*.elf"), None), idf_segments(path)
    content = read_bytes(path, MAX_IMAGE_BYTES)
    if content.startswith(b"\x7fELF"):
        return path, _elf_image(path, content, board)
    if path.suffix.lower() not in (".hex", ".ihex"):
        raise InputError(
            f"{path}: not an ELF or HEX file. Give a BIN file its place, as in "
            f'image = [{{ offset = 0x0800_0000, file = "{path.name}" }}].'
        )
    try:
        records = intelhex.IntelHex(io.StringIO(read_text(path)))
    except intelhex.IntelHexError as error:
        raise InputError(f"{path}: not valid Intel HEX: {error}.") from None
    return None, tuple(
        Segment(start, records.gets(start, end - start)) for start, end in records.segments()
    )


def _elf_image(path: Path, content: bytes, board: Board) -> tuple[Segment, ...]:
    try:
        elf = ELFFile(io.BytesIO(content))
        if elf["e_machine"] != ARCHITECTURES[board.arch].elf_machine:
            raise InputError(f"{path}: built for {elf['e_machine']}, which {board.name} is not.")
        if board.espressif_chip and elf.get_section_by_name(".flash.text"):
            raise InputError(
                f"{path}: it needs its bootloader. Name the build folder, or the BIN files."
            )
        return program_segments(path, board.espressif_chip)
    except ELFError:
        raise InputError(f"{path}: the ELF file is truncated or damaged.") from None


def _check_fit(board: Board, segments: tuple[Segment, ...]) -> None:
    flash = board.memory and board.memory.flash
    for address, data in segments:
        if flash and 0 <= address - flash.origin < flash.size < address - flash.origin + len(data):
            excess = address + len(data) - flash.origin - flash.size
            raise SubjectError(
                f"does not fit: it needs {excess:,} bytes more flash than {flash.size:,}."
            )
