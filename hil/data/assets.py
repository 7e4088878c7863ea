"""Upstream models and samples, pinned by commit and SHA-256."""

import csv
import hashlib
import http.client
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hil.config.benchmark import Benchmark
from hil.errors import FarmError, InputError
from hil.system.files import read_text, write_atomically
from hil.system.paths import asset_folder
from hil.text import some_of

SERVER = "https://raw.githubusercontent.com"
PINS = Path(__file__).with_name("pins.csv")
TIMEOUT = 30
MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Pin:
    file: str
    repository: str
    commit: str
    path: str
    sha256: str
    licence: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def read_pins() -> list[Pin]:
    return [Pin(**row) for row in csv.DictReader(read_text(PINS).splitlines())]


def unpinned(files: Iterable[str]) -> list[str]:
    """Return those of these files of the asset folder that hil cannot download."""
    return sorted(set(files) - {pin.file for pin in read_pins()})


def how_to_get(files: Iterable[str]) -> str:
    """Say how these files get into the asset folder."""
    if own := unpinned(files):
        return f"Put {some_of(own)} there, or name another folder in HIL_ASSETS."
    return "Run `hil fetch`."


def check_fetched(benchmark: Benchmark, place: Path | None = None) -> None:
    """Raise InputError, with the remedy, if the asset folder lacks a model of the benchmark."""
    if benchmark.needs_fetching:
        advice = how_to_get(benchmark.absent_models)
        where = f"{place}: " if place else ""
        raise InputError(f"{where}its model is not in {asset_folder()}. {advice}")


def fetch(pin: Pin, folder: Path, server: str = SERVER) -> bool:
    """Download the file unless a good copy is there, and say whether it was downloaded."""
    target = folder / pin.file
    url = f"{server.rstrip('/')}/{pin.repository}/{pin.commit}/{quote(pin.path)}"
    try:
        if target.is_file() and pin.matches(target.read_bytes()):
            return False
        with urllib.request.urlopen(url, timeout=TIMEOUT) as reply:
            content = reply.read(MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise FarmError(f"{pin.file}: cannot download {url}: {error}") from None
    if not pin.matches(content):
        raise FarmError(f"{pin.file}: {url} does not have the pinned SHA-256; not kept.")
    write_atomically(target, content)
    return True
