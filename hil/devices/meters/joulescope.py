"""A Joulescope JS220 or JS110, through its maker's library pyjoulescope_driver."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pydantic

from hil.devices.links.discovery import UsbPort
from hil.devices.links.serial_numbers import same_serial
from hil.devices.meters.instrument import (
    ANSWER_WAIT,
    Bench,
    MeterError,
    edge_indices,
    version_of,
)
from hil.devices.meters.meter import Marking
from hil.energy.trace import Trace
from hil.errors import SetUpError
from hil.targets.meter import MeterSettings, Text

TITLE = "Joulescope"
RATE = 100_000
"""The power is kept as means at this rate. The marker is read at the instrument's full rate."""
MOST_AMPS = 3.0
_TAIL_SECONDS = 0.3


class _Model(NamedTuple):
    inputs: int
    set_up: Mapping[str, object]


_MODELS = {
    "js220": _Model(4, {"h/fs": 1_000_000, "s/i/range/mode": "auto", "s/v/range/mode": "auto"}),
    "js110": _Model(
        2,
        {
            "h/fs": 2_000_000,
            "s/i/range/select": "auto",
            "s/v/range/select": "15 V",
            # The library reads IN0 and IN1 from the lowest bits of the current and the voltage,
            # which hold the converters' noise unless the inputs are put there.
            "s/i/lsb_src": "gpi0",
            "s/v/lsb_src": "gpi1",
        },
    ),
}


class JoulescopeSettings(MeterSettings):
    serial: Text | None = None
    channel: Annotated[int, pydantic.Field(ge=0, le=3, strict=True)] = 0
    """The input that the marker pin is wired to. A JS220 has IN0 to IN3, and a JS110 two."""

    @property
    def address(self) -> str | None:
        return self.serial


class _Signal:
    """One stream, reduced as it comes. A message's `sample_id` counts at its `sample_rate`."""

    def __init__(self) -> None:
        self.began: float | None = None
        self.until = 0.0
        self.dropped = 0
        self._next: int | None = None

    def note(self, message: Mapping[str, Any], count: int) -> None:
        first, step = message["sample_id"], message["decimate_factor"]
        if self._next is None:
            self.began = first / message["sample_rate"]
        else:
            self.dropped += abs(first - self._next) // step
        self._next = first + count * step
        self.until = self._next / message["sample_rate"]


class _Means(_Signal):
    def __init__(self, rate: int) -> None:
        super().__init__()
        self._rate, self._rest = rate, np.empty(0, np.float32)
        self.parts: list[npt.NDArray[np.float32]] = []

    def add(self, topic: str, message: Mapping[str, Any]) -> None:
        size = message["sample_rate"] // message["decimate_factor"] // self._rate
        values = np.concatenate([self._rest, message["data"]])
        whole = len(values) - len(values) % size
        self.parts.append(values[:whole].reshape(-1, size).mean(axis=1))
        self._rest = values[whole:]
        self.note(message, len(message["data"]))


class _Levels(_Signal):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []
        self.levels: list[bool] = []
        """The first level, and each that differs from the one before."""

    def add(self, topic: str, message: Mapping[str, Any]) -> None:
        bits = np.unpackbits(message["data"], bitorder="little").astype(np.int8)
        at = np.flatnonzero(np.diff(bits, prepend=self.levels[-1] if self.levels else -1))
        ids = message["sample_id"] + at * message["decimate_factor"]
        self.times += (ids / message["sample_rate"]).tolist()
        self.levels += bits[at].astype(bool).tolist()
        self.note(message, len(bits))


def _wait(is_there: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + ANSWER_WAIT
    while not is_there():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.005)


class Joulescope:
    marking = Marking.LEVEL

    def __init__(self, settings: JoulescopeSettings, bench: Bench) -> None:
        self._settings = settings
        self._held = contextlib.ExitStack()
        self._driver: Any = None

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """Let go of an instrument that fails, so that the next use starts afresh."""
        try:
            yield
        except (RuntimeError, TimeoutError, MeterError, SetUpError) as error:
            self.close()
            if isinstance(error, MeterError | SetUpError):
                raise
            raise MeterError(f"the {TITLE} failed: {error}. Check its cable.") from None

    def _find(self) -> Any:
        """Start the library, and find the instrument's path, which is u/MODEL/SERIAL."""
        version_of("pyjoulescope_driver", TITLE, "joulescope")
        import pyjoulescope_driver

        driver = self._held.enter_context(pyjoulescope_driver.Driver())
        serial = self._settings.serial or ""
        paths = [x for x in driver.device_paths() if same_serial(x.rpartition("/")[2], serial)]
        if not paths:
            raise MeterError(f"the {TITLE} {serial} is not on USB. Check its cable and udev rules.")
        self._path: str = paths[0]
        self._model = self._path.split("/")[1]
        if len(paths) > 1 or self._model not in _MODELS:
            raise SetUpError(f"the {TITLE} {serial} is not one JS220 or JS110: {', '.join(paths)}.")
        if self._settings.channel >= _MODELS[self._model].inputs:
            raise SetUpError(
                f"the {TITLE} {serial} is a {self._model.upper()}, which has no input "
                f"{self._settings.channel}. Wire the marker to IN0 or IN1, and set `channel`."
            )
        return driver

    def examine(self, ports: Sequence[UsbPort]) -> str:
        with self._talking(), contextlib.closing(self):
            self._find()
        return f"{self._path}, through {version_of('pyjoulescope_driver', TITLE, 'joulescope')}"

    def connect(self) -> None:
        if self._driver:
            return
        with self._talking():
            driver = self._find()
            # The other mode would put the current path back to its default, which cuts the power.
            driver.open(self._path, mode="restore")
            self._held.callback(driver.close, self._path)
            for topic, value in _MODELS[self._model].set_up.items():
                driver.publish(f"{self._path}/{topic}", value)
            self._driver = driver

    def close(self) -> None:
        self._driver = None
        with contextlib.suppress(RuntimeError, TimeoutError):
            self._held.close()

    @contextlib.contextmanager
    def capture(self, marking: Marking) -> Iterator[Callable[[], Trace]]:
        self.connect()
        driver, power, volts, marker = self._driver, _Means(RATE), _Means(100), _Levels()
        signals: dict[str, _Means | _Levels] = {
            f"{self._path}/s/v": volts,
            f"{self._path}/s/p": power,
            f"{self._path}/s/gpi/{self._settings.channel}": marker,
        }
        with self._talking(), contextlib.ExitStack() as streaming:
            # The library computes a JS220's power once its current and its voltage are on. Power
            # that is enabled sooner starts on the instrument, and breaks off (js220_usb.c).
            for topic in (f"{self._path}/s/i", *signals):
                if signal := signals.get(topic):
                    add = signal.add
                    driver.subscribe(f"{topic}/!data", "pub", add)
                    streaming.callback(driver.unsubscribe, f"{topic}/!data", add)
                driver.publish(f"{topic}/ctrl", 1)
                streaming.callback(driver.publish, f"{topic}/ctrl", 0)
            _wait(lambda: all(x.until for x in signals.values()), "it sends no samples")
            yield lambda: self._trace(power, volts, marker, marking)
            end = max(x.until for x in signals.values()) + _TAIL_SECONDS
            _wait(lambda: all(x.until >= end for x in signals.values()), "its samples stopped")

    def _trace(self, power: _Means, volts: _Means, marker: _Levels, marking: Marking) -> Trace:
        supply = float(np.median(np.concatenate(volts.parts)))
        edges = edge_indices(np.array(marker.levels), marking)
        return Trace(
            rate=RATE,
            watts=np.concatenate(power.parts),
            edges=[marker.times[at] - (power.began or 0) for at in edges],
            volts=supply if supply > 0 else None,
            meter=f"{TITLE} {self._model.upper()}",
            dropped=max(power.dropped, marker.dropped, volts.dropped),
            ceiling=MOST_AMPS * supply if supply > 0 else np.inf,
        )
