"""More twins of one board, which take a share of its samples and are kept for its next job."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, Self, TypeVar

from hil.errors import HilError
from hil.system.cores import idle_cores


class Spare(Protocol):
    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...

    @property
    def has_stopped(self) -> bool: ...


T = TypeVar("T", bound=Spare)


class Spares(Generic[T]):
    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._kept: list[T] = []
        self._starter: threading.Thread | None = None

    def __len__(self) -> int:
        return len(self._kept)

    def start_one(self) -> None:
        """Start one in the background, if a core is idle."""
        self._starter = threading.Thread(target=self._keep_new, daemon=True)
        self._starter.start()

    @contextlib.contextmanager
    def lend(self) -> Iterator[T]:
        """Yield a kept twin, or else a new one. After an error it is stopped, and not kept."""
        self.wait()
        twin = self._kept.pop() if self._kept else self._make().__enter__()
        with contextlib.ExitStack() as held:
            held.push(twin.__exit__)
            yield twin
            if not twin.has_stopped:
                held.pop_all()
                self._kept.append(twin)

    def close(self) -> None:
        self.wait()
        while self._kept:
            self._kept.pop().__exit__()

    def _keep_new(self) -> None:
        # If it cannot start, the job that needs it tries again and gets the error.
        with contextlib.suppress(HilError):
            if idle_cores():
                self._kept.append(self._make().__enter__())

    def wait(self) -> None:
        """Wait for the one that is starting."""
        if self._starter:
            self._starter.join()
