"""Run records: a folder each, with its own id, written once and never changed."""

import contextlib
import re
import zlib
from pathlib import Path

from hil.errors import FarmError, InputError
from hil.logs.records import MAX_LOG_BYTES
from hil.store.migration import current_run, current_summary
from hil.store.result import Result
from hil.store.run import Run
from hil.store.stored import MAX_STORED_BYTES, read_stored, write_stored
from hil.store.summary import Summary
from hil.system.files import partial_in, read_bytes, write_atomically
from hil.system.paths import cache_folder

FILE_NAME = "run.json"
SUMMARY_NAME = "summary.json"
IMAGES = "images"
_CHECKSUM_KEY = b',"checksum":'


def log_name(position: int, result: Result) -> str:
    name = re.sub(r"[^\w.+-]", "_", f"{result.label}.{result.runtime}.{result.benchmark}")
    return f"logs/{position}.{name[:100]}.log"


def write_run(run: Run, runs: Path) -> Path:
    """Write a run's record. Its folder appears whole or not at all."""
    try:
        with partial_in(runs) as partial:
            _write_files(run, partial)
            return partial.rename(runs / run.id)
    except OSError as error:
        raise FarmError(f"cannot write {runs / run.id}: {error.strerror}.") from None


def _write_files(run: Run, folder: Path) -> None:
    write_stored(folder / FILE_NAME, run)
    for position, result in enumerate(run.results):
        if result.serial_log:
            write_atomically(folder / log_name(position, result), result.serial_log)
        # The cache may be emptied, and the sources may never build the same image again.
        if result.elf and (elf := cache_folder() / IMAGES / result.elf).is_file():
            write_atomically(folder / IMAGES / result.elf, elf.read_bytes())
    record = (folder / FILE_NAME).read_bytes()
    summary = Summary.of(run, len(record)).changed(record_checksum=_checksum(record))
    checked, _, _ = summary.model_dump_json().encode().rpartition(_CHECKSUM_KEY)
    summary = summary.changed(checksum=_checksum(checked))
    write_atomically(folder / SUMMARY_NAME, summary.model_dump_json().encode())


def _checksum(content: bytes) -> str:
    """Return a checksum that stays the same when git converts the line endings."""
    # Looking for one byte is many times quicker than looking for two.
    plain = content.replace(b"\r\n", b"\n") if b"\r" in content else content
    return f"{zlib.crc32(plain):08x}"


def _stored_summary(folder: Path) -> Summary | None:
    """Return the summary beside a record, unless it is missing, damaged or lacks something."""
    try:
        content = read_bytes(folder / SUMMARY_NAME, MAX_STORED_BYTES)
        summary = Summary.model_validate_json(content)
    except (InputError, ValueError):
        return None
    checked, _, _ = content.rpartition(_CHECKSUM_KEY)
    if summary.checksum and summary.checksum != _checksum(checked):
        return None
    return current_summary(summary)


def _checked_run(folder: Path, summary: Summary | None) -> Run:
    """Read run.json. Damage may leave it valid JSON, which only its summary can show."""
    path = folder / FILE_NAME
    written = summary.record_checksum if summary else ""
    content = read_bytes(path, MAX_STORED_BYTES) if written else b""
    is_intact = bool(written) and written == _checksum(content)
    if is_intact:
        # This is twice as quick, but has no plain words for a file that is wrong.
        with contextlib.suppress(ValueError):
            return current_run(Run.model_validate_json(content))
    run = current_run(read_stored(path, Run))
    if written and not is_intact:
        raise InputError(
            f"{path}: damaged, or edited since it was written. Restore it, or remove its folder."
        )
    return run


def is_in_a_record(path: Path) -> bool:
    """Say whether a file is a part of a run's record, such as one of its logs."""
    folders = [folder for folder in path.parents[:3] if (folder / FILE_NAME).is_file()]
    return any((folder / SUMMARY_NAME).is_file() for folder in folders)


def read_run(folder: Path | str) -> Run:
    """Read a stored run, with its serial logs."""
    run = _checked_run(Path(folder), _stored_summary(Path(folder)))
    results = []
    for position, result in enumerate(run.results):
        path = Path(folder, log_name(position, result))
        log = {"serial_log": read_bytes(path, MAX_LOG_BYTES) if path.is_file() else b""}
        measurement = result.measurement and result.measurement.changed(**log)
        results.append(result.changed(**log, measurement=measurement))
    return run.changed(results=tuple(results))


def read_summary(folder: Path) -> Summary:
    """Return the stored one, if run.json is still the size that it was. Raises InputError."""
    summary = _stored_summary(folder)
    with contextlib.suppress(OSError):
        if summary and summary.record_bytes == (folder / FILE_NAME).stat().st_size:
            return summary
    return Summary.of(_checked_run(folder, summary), 0)
