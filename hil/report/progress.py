"""Progress as one line that is rewritten on a terminal, and now and then repeated in a log."""

import shutil
import time
from collections.abc import Callable

from hil.text import printable

_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 10.0
_CLEAR_LINE = "\r\x1b[K"


class ProgressLine:
    """A `Progress`. Only a build or a wait is shown before the interval has passed."""

    def __init__(self, title: str, write: Callable[[str], object], is_terminal: bool) -> None:
        self._title = title
        self._write = write
        self._is_terminal = is_terminal
        self._last = time.monotonic()
        self._shown = False
        self._stage = ""

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        interval = _TERMINAL_INTERVAL if self._is_terminal else _LOG_INTERVAL
        is_news = stage != self._stage and stage.startswith(("building", "waiting"))
        self._stage = stage
        if not is_news and time.monotonic() - self._last < interval:
            return
        text = printable(f"{self._title}: {stage}" + (f" {done:,}/{total:,}" if total else ""))
        width = shutil.get_terminal_size().columns - 1
        self._write(_CLEAR_LINE + text[:width] if self._is_terminal else f"{text}\n")
        self._last, self._shown = time.monotonic(), True

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._shown and self._is_terminal:
            self._write(_CLEAR_LINE)
