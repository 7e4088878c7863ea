"""Where hil finds what it ships, and where it keeps what it makes."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]

SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
"""Holds boards/, firmware/, suites/ and reports/templates/, in the wheel or in a checkout."""


def cache_folder() -> Path:
    """Return the folder of built images, which is safe to delete."""
    return Path(os.environ.get("HIL_CACHE") or platformdirs.user_cache_dir("tinyml-hil")).absolute()


def lock_folder() -> Path:
    """Return the folder that all users share. It outlasts a reboot, as a quarantine must."""
    return Path(os.environ.get("HIL_LOCKS") or "/var/tmp/tinyml-hil").absolute()


def data_folder() -> Path:
    return Path(platformdirs.user_data_dir("tinyml-hil"))


def asset_folder() -> Path:
    return Path(os.environ.get("HIL_ASSETS") or data_folder() / "assets").expanduser().absolute()


def project_root(start: Path | str = ".") -> Path:
    """Return the folder of the nearest hil.toml at or above `start`, or else `start`."""
    start = Path(start).resolve()
    return next((f for f in (start, *start.parents) if (f / "hil.toml").is_file()), start)


def baseline_path(benchmark: Path, label: str, runtime: str) -> Path:
    return benchmark / "baselines" / f"{label}.{runtime}.json"
