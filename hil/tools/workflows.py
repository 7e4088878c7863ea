"""GitHub Actions workflows for a user's project: hil's own, with the project's commands."""

import importlib.metadata
import json
import re

from hil.config.benchmark import ASSET_PREFIX, find_benchmarks
from hil.config.project import Project
from hil.system.files import read_text
from hil.system.paths import SHIPPED

REQUIREMENTS = ".github/hil-requirements.txt"
_USUAL_BOARD = "esp32s3"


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
    will_fetch = any(x.startswith(ASSET_PREFIX) for own in definitions for x in own.model_files)
    install = f"python3 -m venv .venv && .venv/bin/pip install --quiet -r {REQUIREMENTS}"
    changes = {
        "make venv": install + " && .venv/bin/hil fetch" * will_fetch,
        "tox -e nightly --": "pytest suites --hil-strict",
        "mps2-an386": "mps2-an386" if usual.flasher or usual.is_host else default,
    }
    if not any(d.data and d.data.path.startswith(ASSET_PREFIX) for d in definitions):
        changes[" --hil-allow-missing-data"] = ""
    requirement, is_public = _requirement("[labgrid]" * any(device.labgrid for device in devices))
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
