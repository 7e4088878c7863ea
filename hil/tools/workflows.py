"""GitHub Actions workflows for a user's project: hil's own, with the project's commands."""

import importlib.metadata
import json
import re
from pathlib import Path

from hil.config.benchmark import ASSET_PREFIX, find_benchmarks
from hil.config.project import Project
from hil.models.model import ONNX, TFLITE
from hil.models.table import format_of
from hil.system.files import read_text
from hil.system.paths import SHIPPED

REQUIREMENTS = ".github/hil-requirements.txt"
_USUAL_BOARD = "esp32s3"
_COMPILER = "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib"


def _requirement(extras: str) -> tuple[str, bool]:
    """Return this hil as pip got it (PEP 610), and whether another machine can get it so."""
    distribution = importlib.metadata.distribution("tinyml-hil")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin:
        return f"tinyml-hil{extras}=={distribution.version}", True
    vcs, url = origin.get("vcs_info"), origin["url"]
    source = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return f"tinyml-hil{extras} @ {source}", not url.startswith("file:")


def workflow_files(project: Project) -> tuple[dict[str, bytes], list[str]]:
    devices, default = project.settings.devices.values(), project.settings.default_board
    real = [device.board for device in devices if not device.virtual]
    usual = project.board(default)
    boards = sorted(set(real)) or [default if usual.flasher else _USUAL_BOARD]
    definitions = [benchmark.definition for benchmark in find_benchmarks(project.root / "suites")]
    formats = {format_of(Path(name)) for own in definitions for name in own.model_files}
    will_fetch = any(x.startswith(ASSET_PREFIX) for own in definitions for x in own.model_files)
    install = f"python3 -m venv .venv && .venv/bin/pip install --quiet -r {REQUIREMENTS}"
    changes = {
        "make venv": install + " && .venv/bin/hil fetch" * will_fetch,
        "tox -e nightly --": "pytest suites --hil-strict",
        "mps2-an386": "mps2-an386" if usual.flasher or usual.is_host else default,
    }
    if not any(d.data and d.data.path.startswith(ASSET_PREFIX) for d in definitions):
        changes[" --hil-allow-missing-data"] = ""
    if any(format_of(Path(x.model)) != TFLITE or x.function for d in definitions for x in d.chain):
        changes["qemu-system-arm"] = f"qemu-system-arm {_COMPILER}"
    extras = ["labgrid"] * any(device.labgrid for device in devices) + ["onnx"] * (ONNX in formats)
    requirement, is_public = _requirement(f"[{','.join(extras)}]" if extras else "")
    files = {REQUIREMENTS: f"{requirement}\n".encode()}
    for name in ("nightly", "emulators"):
        text = read_text(SHIPPED / f".github/workflows/{name}.yml")
        text = re.sub(r"boards: '.*'", f"boards: '{json.dumps(boards)}'", text)
        for old, new in changes.items():
            text = text.replace(old, new)
        files[f".github/workflows/hil-{name}.yml"] = text.encode()
    advice = [f"The nightly runs on self-hosted runners that are labelled {', '.join(boards)}."]
    advice += [f"{REQUIREMENTS} names a folder here. Give it hil's git URL."] * (not is_public)
    return files, advice
