"""Shows progress as a bar on a terminal, and as a line now and then in a log."""

import time
from typing import IO, Self

import rich.progress
from rich.console import Console

from hil.text import printable

_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 10.0


class ProgressLine:
    """A `Progress`. Only a build or a wait is shown before the interval has passed."""

    def __init__(self, title: str, file: IO[str], is_terminal: bool) -> None:
        console = Console(file=file, force_terminal=is_terminal)
        self._title, self._file = title, file
        self._is_terminal = is_terminal and not console.is_dumb_terminal
        self._last, self._stage = time.monotonic(), ""
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        interval = _TERMINAL_INTERVAL if self._is_terminal else _LOG_INTERVAL
        is_news = stage != self._stage and stage.startswith(("building", "waiting"))
        self._stage = stage
        if not is_news and time.monotonic() - self._last < interval:
            return
        text = printable(f"{self._title}: {stage}" + (f" {done:,}/{total:,}" if total else ""))
        if self._is_terminal:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(text, completed=done, total=total or None)
            self._bar.start()
        else:
            self._file.write(f"{text}\n")
            self._file.flush()
        self._last = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
