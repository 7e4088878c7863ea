"""What all users of a machine share about a device: its lock, its holder and its health."""

import contextlib
import datetime
import fcntl
import getpass
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pydantic

from hil.errors import FarmError, HilError
from hil.schema import Schema
from hil.system import process
from hil.system.files import read_bytes, write_atomically
from hil.system.paths import lock_folder
from hil.text import digest, printable

_MAX_NOTE_BYTES = 1 << 16


class Note(Schema):
    text: str
    user: str
    pid: int
    time: datetime.datetime

    @property
    def when(self) -> str:
        return f"{self.time.astimezone():%Y-%m-%d %H:%M:%S}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


class Slot:
    """A device's lock and notes. It is named after the hardware, so every project finds it."""

    def __init__(self, identity: str) -> None:
        plain = re.sub(r"[^A-Za-z0-9]+", "-", identity)[-40:].strip("-")
        self._name = f"{plain}-{digest(identity.encode(errors='replace'), length=8)}"

    def _file(self, kind: str) -> Path:
        return lock_folder() / f"{self._name}.{kind}"

    @contextlib.contextmanager
    def _opened(self) -> Iterator[int]:
        """Open the lock for reading, which is all that flock needs and which every user may do."""
        path = self._file("lock")
        try:
            with contextlib.suppress(FileExistsError):
                path.parent.mkdir(parents=True)
                path.parent.chmod(0o777)
            flags = os.O_RDONLY | os.O_NOFOLLOW | (0 if path.exists() else os.O_CREAT)
            descriptor = os.open(path, flags, 0o644)
        except OSError as error:
            raise FarmError(
                f"cannot lock {path}: {error.strerror}. Name a shared folder in HIL_LOCKS."
            ) from None
        try:
            with contextlib.suppress(PermissionError):
                os.fchmod(descriptor, 0o644)
            yield descriptor
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def locked(self, purpose: str) -> Iterator[bool]:
        """Take the lock, or give False. It is released when this process and its children end."""
        with self._opened() as descriptor:
            if not _took(descriptor, fcntl.LOCK_EX):
                yield False
                return
            process.locks.add(descriptor)
            try:
                self.try_to_write("holder", purpose)
                yield True
            finally:
                process.locks.remove(descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_UN)

    def holder(self) -> str | None:
        with self._opened() as descriptor:
            if _took(descriptor, fcntl.LOCK_SH):
                return None
        note = self.read("holder")
        return f"{note.user} (pid {note.pid}, {note.text}) since {note.when}" if note else "someone"

    def read(self, kind: str) -> Note | None:
        try:
            return Note.model_validate_json(read_bytes(self._file(kind), _MAX_NOTE_BYTES))
        except (HilError, pydantic.ValidationError):
            return None

    def write(self, kind: str, text: str) -> None:
        now = datetime.datetime.now(datetime.UTC)
        note = Note(
            text=printable(" ".join(text.split())[:1000]), user=_user(), pid=os.getpid(), time=now
        )
        with self._opened():
            write_atomically(self._file(kind), note.model_dump_json().encode(), mode=0o644)

    def try_to_write(self, kind: str, text: str) -> None:
        """Write a note that only informs, so that a full disk does not stop the work."""
        with contextlib.suppress(FarmError):
            self.write(kind, text)

    def erase(self, kind: str) -> None:
        try:
            self._file(kind).unlink(missing_ok=True)
        except OSError as error:
            raise FarmError(f"cannot remove {error.filename}: {error.strerror}.") from None


def _took(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
