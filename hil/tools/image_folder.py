"""Leaves a built image in a folder, with what a flasher and a debugger need."""

import io
import json
import shutil
from pathlib import Path

import intelhex

from hil.errors import FarmError, InputError
from hil.images.image import Image
from hil.system.files import write_atomically
from hil.targets.board import Board

NOTE = "hil-build.json"
"""It says what the image was made from, and marks the folder as one that may be written again."""
SOURCES = "sources"
_OURS = ("firmware.elf", "firmware.map", "firmware.hex", "firmware-0x*.bin")


def check_folder(folder: Path) -> None:
    """Raise InputError unless the folder is new, empty or that of an earlier image."""
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (folder / NOTE).is_file()):
        raise InputError(
            f"{folder}: it holds files that are not of an image. Name a new or empty folder."
        )


def _for_flashers(image: Image, board: Board) -> dict[str, bytes]:
    if board.espressif_chip:
        return {f"firmware-{address:#x}.bin": data for address, data in image.segments}
    records, text = intelhex.IntelHex(), io.StringIO()
    for address, data in image.segments:
        records.puts(address, data)
    records.write_hex_file(text)
    return {"firmware.hex": text.getvalue().encode()}


def leave_image(image: Image, board: Board, folder: Path) -> list[str]:
    """Write the image in the place of an earlier one, and return the names of its files."""
    assert image.elf is not None
    check_folder(folder)
    try:
        files = {f"firmware{x}": image.elf.with_suffix(x).read_bytes() for x in (".elf", ".map")}
    except OSError as error:
        raise FarmError(
            f"cannot read {error.filename}: {error.strerror}. Remove its folder, and build again."
        ) from None
    files |= _for_flashers(image, board)
    note = {"build_id": image.build_id, "provenance": image.provenance}
    write_atomically(folder / NOTE, f"{json.dumps(note, indent=2)}\n".encode())
    shutil.rmtree(folder / SOURCES, ignore_errors=True)
    for stale in (path for pattern in _OURS for path in list(folder.glob(pattern))):
        stale.unlink()
    for name, content in (files | {f"{SOURCES}/{k}": v for k, v in image.sources.items()}).items():
        write_atomically(folder / name, content)
    return list(files)
