"""A small project with recorded baselines, in which one slip and one worse model are tried."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import scratch
from hil.system.files import toml_lines
from models import classifiers

SAMPLES, WRONG = 60, 5


@dataclass
class Trial:
    """The benchmark `net` is the subject. `other` is there so that a run is never empty."""

    root: Path
    board: str
    settings: dict[str, Any]
    """The keys of net's benchmark.toml."""
    options: list[str] = field(default_factory=list)
    """What pytest is given in the run that is judged."""

    @property
    def net(self) -> Path:
        return self.root / "suites/net"

    @property
    def baseline(self) -> Path:
        runtime = "tflm" if self.board == "host" else "builtin"
        return self.net / f"baselines/{self.board}.{runtime}.json"

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def set(self, keys: dict[str, Any]) -> None:
        """Change keys of benchmark.toml. None removes one."""
        self.settings = {k: v for k, v in (self.settings | keys).items() if v is not None}
        self.write("suites/net/benchmark.toml", toml_lines(self.settings))

    @property
    def rows(self) -> list[str]:
        return (self.net / "rows.csv").read_text().splitlines(keepends=True)

    @rows.setter
    def rows(self, lines: list[str]) -> None:
        self.write("suites/net/rows.csv", "".join(lines))

    def use_files(self) -> list[Path]:
        """Keep the samples in a folder for each class, and record that."""
        classifiers.save_files(self.net / "data", classifiers.examples(SAMPLES, wrong=WRONG))
        self.set({"data.path": "data"})
        self.record()
        return sorted(self.net.glob("data/*/*"))

    def edit_baseline(self, **fields: Any) -> None:
        self.baseline.write_text(json.dumps(json.loads(self.baseline.read_text()) | fields))

    def pytest(self, *options: str) -> subprocess.CompletedProcess[str]:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        return subprocess.run(
            [*scratch.PYTEST, "--board", self.board, *options],
            cwd=self.root,
            env=environment | {"HIL_ASSETS": str(self.root / "assets")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def record(self, *options: str) -> None:
        if (ended := self.pytest("--update-baselines", *options)).returncode:
            raise RuntimeError(f"the baselines cannot be recorded:\n{ended.stdout}")
