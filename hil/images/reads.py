"""The files that a build read from outside its own folder, as the compiler reports them."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hil.errors import FarmError
from hil.system import process
from hil.system.files import write_atomically
from hil.text import digest

Reads = dict[str, str]
"""A digest of each file's content, by its path."""

_PATH_FLAG = re.compile(r"(-I|-isystem|-iquote|-idirafter|-include|-imacros|--include=|-T|@)(.*)")
_NINJA = re.compile(r"^CMAKE_MAKE_PROGRAM:\w+=(.+)", re.MULTILINE)
_OBJECT = re.compile(r"(.+): #deps \d+, ")


def rooted_flags(flags: Sequence[str], root: Path) -> tuple[list[str], list[Path]]:
    """Return the flags with the project's paths made absolute, and those paths.

    A name that the project does not have is left for the compiler to search for.
    """
    words, places, is_path = [], [], False
    for flag in flags:
        match = _PATH_FLAG.fullmatch(flag)
        option, name = ("", flag) if is_path else match.groups() if match else (flag, "")
        is_path = bool(match and not is_path and not name)
        if name and (root / name).exists():
            places.append(Path(os.path.normpath(root / name)))
            flag = f"{option}{places[-1]}"
        words.append(flag)
    return words, places


def dependencies(build: Path) -> dict[Path, list[Path]]:
    """Return the files that were read for each object file of a build. Its source comes first."""
    # Another version of Ninja would throw the build's log away, and ESP-IDF brings its own.
    [program] = _NINJA.findall((build / "CMakeCache.txt").read_text(errors="replace"))
    result = process.run([program, "-t", "deps"], timeout=120, cwd=build)
    found: dict[Path, list[Path]] = {}
    files: list[Path] = []
    for line in result.stdout.splitlines():
        if line.startswith("    "):
            files.append(Path(os.path.normpath(build / line[4:])))
        elif match := _OBJECT.match(line):
            files = found[build / match[1]] = []
    if result.returncode or not any(found.values()):
        raise FarmError(
            f"the compiler did not say what it read.{process.last_lines(result.stdout)}"
        )
    return found


def fingerprint(paths: Iterable[str]) -> Reads:
    """Return the digest of each file. A file that is gone has an empty one."""
    found = dict.fromkeys(sorted(paths), "")
    for path in found:
        with contextlib.suppress(OSError):
            found[path] = digest(Path(path).read_bytes(), length=8)
    return found


def recall(note: Path) -> list[str]:
    """Return the paths that the last build of its kind read, or none if the note is damaged."""
    try:
        return list(map(str, json.loads(note.read_bytes())))
    except (OSError, ValueError, TypeError):
        return []


def remember(note: Path, reads: Reads) -> None:
    write_atomically(note, json.dumps(list(reads)).encode())
