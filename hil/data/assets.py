"""Upstream models and samples, pinned by commit and SHA-256."""

import csv
import logging
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hil.errors import FarmError
from hil.system.files import read_text

SERVER = "https://raw.githubusercontent.com"
PINS = Path(__file__).with_name("pins.csv")
TIMEOUT = 30


@dataclass(frozen=True)
class Pin:
    file: str
    repository: str
    commit: str
    path: str
    sha256: str
    licence: str


def read_pins(path: Path = PINS) -> list[Pin]:
    return [Pin(**row) for row in csv.DictReader(read_text(path).splitlines())]


def fetch(pin: Pin, folder: Path, server: str = SERVER) -> bool:
    """Download the file unless a good copy is there; says whether it did."""
    import pooch

    target = folder / pin.file
    url = f"{server.rstrip('/')}/{pin.repository}/{pin.commit}/{quote(pin.path)}"
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        if target.is_file() and pooch.file_hash(str(target)) == pin.sha256:
            return False
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT)
        pooch.retrieve(url, f"sha256:{pin.sha256}", target.name, target.parent, None, downloader)
    except ValueError:
        raise FarmError(f"{pin.file}: {url} does not have the pinned SHA-256; not kept.") from None
    except OSError as error:
        raise FarmError(f"{pin.file}: cannot download {url}: {error}") from None
    return True
