"""Nordic's Power Profiler Kit II, through the library ppk2lab.

ppk2lab is under the MIT licence. The better known ppk2-api is under version 2 of the GPL, which is
not compatible with hil's licence in one process. ppk2lab is young, so the extra pins it to one
minor version.

Unlike Nordic's application, this uses no defaults for calibration constants: it takes a zero as it
is, and refuses a range whose constants are missing.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pydantic

from hil.devices.links import discovery
from hil.devices.meters.instrument import (
    ANSWER_WAIT,
    TAIL_SECONDS,
    Bench,
    MeterError,
    Recording,
    cut_out,
    edge_indices,
    find_port,
    version_of,
)
from hil.devices.meters.meter import Marking
from hil.energy.trace import CLOCK_DRIFT, Trace
from hil.errors import FarmError
from hil.targets.meter import SerialMeterSettings, Volts

if TYPE_CHECKING:
    from ppk2lab import PPK2
    from ppk2lab.calibration import Calibration

TITLE = "PPK2"
USB_ID = "1915:c00a"
RATE = 100_000
_RATED_AMPS = {"source": 0.6, "ampere": 1.0}
_ADC_BITS, _RANGE_BITS, _LOGIC_SHIFT = 14, 3, 24
_FULL_SCALE, _TOP_RANGE = (1 << _ADC_BITS) - 1, 4
_CHUNK = 1 << 16
_SAMPLE_BYTES = 4
_DELIVERY_SECONDS = 0.005
"""How much longer the promptest read may have taken at the end of a stream than at its start."""
_SWITCH_OFF = (b"\x07", b"\x0c\x00")
"""The commands that stop the sampling and open the output's switch."""


class Ppk2Settings(SerialMeterSettings):
    volts_range = (0.8, 5.0)

    volts: Volts
    """What it supplies. In ampere mode it is what the board's own supply gives, and is not set."""
    mode: Literal["source", "ampere"] = "source"
    channel: Annotated[int, pydantic.Field(ge=0, le=7, strict=True)] = 0
    """The digital input, D0 to D7, that the marker pin is wired to."""

    @property
    def supply(self) -> float | None:
        return self.volts if self.mode == "source" else None


def overdue_samples(arrivals: Sequence[tuple[float, int]]) -> int:
    """Return how many samples a stream lacks by this computer's clock, if that is beyond doubt.

    The kit numbers its samples with six bits, so their numbers hide the loss of a multiple of 64.
    """
    times, sizes = np.array(arrivals).T
    delays = times - sizes / _SAMPLE_BYTES / RATE
    first = delays[times <= times[0] + TAIL_SECONDS].min()
    last = delays[times >= times[-1] - TAIL_SECONDS].min()
    allowed = _DELIVERY_SECONDS + CLOCK_DRIFT * (times[-1] - times[0])
    return round(RATE * (last - first)) if last - first > allowed else 0


class Ppk2:
    marking = Marking.LEVEL

    def __init__(self, settings: Ppk2Settings, bench: Bench) -> None:
        self._settings, self._bench = settings, bench
        self._kit: PPK2 | None = None
        self._guard = contextlib.ExitStack()

    def _port(self, ports: Sequence[discovery.UsbPort]) -> str:
        own = self._settings
        return self._bench.virtual_port or find_port(TITLE, USB_ID, own.serial, own.url, ports)

    def examine(self, ports: Sequence[discovery.UsbPort]) -> str:
        library = version_of("ppk2lab", TITLE, "ppk2")
        return f"{self._port(ports)}, through {library}"

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """Let go of a kit that fails, so that the next use starts afresh."""
        from ppk2lab.errors import Ppk2labError

        try:
            yield
        except Ppk2labError as error:
            self.close()
            raise MeterError(f"the {TITLE} failed: {error}. Check its cable.") from None

    def connect(self) -> None:
        if self._kit:
            return
        version_of("ppk2lab", TITLE, "ppk2")
        from ppk2lab import PPK2
        from ppk2lab.transport.serial import SerialTransport

        millivolts = self._settings.millivolts_for(self._bench.board, self._bench.power)
        port = self._port(discovery.usb_ports())
        transport = SerialTransport(port)
        with self._talking(), contextlib.ExitStack() as undo:
            self._kit = PPK2.open(transport=transport, max_voltage_mv=millivolts or 0)
            undo.callback(self.close)
            self._guard.enter_context(cut_out(TITLE, port, _SWITCH_OFF))
            self._set_up(self._kit, millivolts)
            undo.pop_all()

    def _set_up(self, kit: "PPK2", millivolts: int | None) -> None:
        """Close the output's switch only when the kit has read back its mode and its voltage."""
        from ppk2lab.types import Mode

        mode = Mode.AMPERE if millivolts is None else Mode.SOURCE
        self._bench.check_is_virtual(TITLE, bool(kit.metadata and "Virtual" in kit.metadata.extras))
        kit.set_dut_power(False)
        if millivolts is not None:
            kit.set_source_voltage_mv(millivolts)
        kit.set_mode(mode)
        state = kit.refresh_metadata(ANSWER_WAIT)
        if state.mode != mode or millivolts not in (None, state.vdd_mv):
            raise MeterError(
                f"the {TITLE} did not take its settings: it reports mode {state.mode} and "
                f"{state.vdd_mv} mV. Its output stays off. Plug it in again."
            )
        kit.set_dut_power(True)

    def close(self) -> None:
        kit, self._kit = self._kit, None
        if kit:
            from ppk2lab.errors import Ppk2labError

            with contextlib.suppress(Ppk2labError):
                kit.set_dut_power(False)
            with contextlib.suppress(OSError):
                kit.close(restore_power=False)
        self._guard.close()

    @contextlib.contextmanager
    def capture(self, marking: Marking) -> Iterator[Callable[[], Trace]]:
        self.connect()
        kit = self._kit
        assert kit is not None
        assert kit.calibration is not None
        calibration = kit.calibration
        recording = Recording(TITLE, lambda: kit.transport.read(_CHUNK, 0.05))
        with self._talking():
            kit.start_measuring()
            try:
                with recording.running():
                    recording.wait_for(len, "any sample")
                    yield lambda: self._trace(recording, calibration, marking)
                    time.sleep(TAIL_SECONDS)
            finally:
                kit.stop_measuring()
                deadline = time.monotonic() + ANSWER_WAIT
                while time.monotonic() < deadline and (rest := kit.transport.read(_CHUNK, 0.2)):
                    recording.data += rest

    def _trace(self, recording: Recording, calibration: "Calibration", marking: Marking) -> Trace:
        from ppk2lab.protocol.samples import SampleBlock, SampleStreamParser

        parser, volts, stream = SampleStreamParser(), self._settings.volts, recording.data
        whole, dropped = bytearray(), int(len(stream) % _SAMPLE_BYTES != 0)
        for at in range(0, len(stream), _CHUNK):
            for event in parser.feed(bytes(stream[at : at + _CHUNK])):
                if isinstance(event, SampleBlock):
                    whole += event.to_bytes()
                else:
                    dropped += event.missing or 1
        # A virtual kit keeps its twin's time.
        if not (dropped or self._bench.virtual_port):
            dropped = overdue_samples(recording.arrivals)
        words = np.frombuffer(whole, "<u4")
        codes = words & ((1 << _ADC_BITS + _RANGE_BITS) - 1)

        def watts_of(code: int) -> float:
            microamps = calibration.convert(code & _FULL_SCALE, code >> _ADC_BITS, 1000 * volts)
            return volts * microamps / 1e6

        table, used = np.zeros(1 << _ADC_BITS + _RANGE_BITS), np.flatnonzero(np.bincount(codes))
        table[used] = [watts_of(code) for code in used.tolist()]
        if not dropped and np.isnan(table).any():
            raise MeterError(f"the {TITLE} used a range for which it has no calibration.")
        is_high = (words >> _LOGIC_SHIFT + self._settings.channel & 1).astype(bool)
        edges = edge_indices(is_high, marking)
        if marking is Marking.PULSES and not dropped and (len(edges) % 2 or not len(edges)):
            raise FarmError(
                f"the {TITLE} saw {len(edges)} of the marker's pulses. It reads the pin every "
                "10 us, and misses shorter pulses such as MLPerf's. Check the wire, hold the pin "
                "low for 20 us, or use an LPM01A or a Joulescope."
            )
        rated = volts * _RATED_AMPS[self._settings.mode]
        return Trace(
            rate=RATE,
            watts=table[codes],
            edges=(edges / RATE).tolist(),
            volts=volts,
            meter=TITLE,
            is_synthetic=bool(self._bench.virtual_port),
            dropped=dropped,
            may_hide_losses=True,
            ceiling=min(rated, watts_of(_TOP_RANGE << _ADC_BITS | _FULL_SCALE)),
        )
