"""The host's side of MLPerf Tiny's serial protocol, which has no checksum and no build id.

So every reply is checked for what it must hold, and a command that went wrong is done again.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from hil.devices.device import Device
from hil.devices.links.link import LinkRestoredError
from hil.devices.protocols.channel import DeviceResetError, read_into
from hil.devices.protocols.harness import HELLO_TIMEOUT
from hil.devices.protocols.harness_errors import error_of
from hil.errors import FarmError, HilError, InputError, NoAnswerError, SubjectError
from hil.images.image import Firmware
from hil.logs import mlperf_replies as replies
from hil.logs.cleaning import clean
from hil.logs.diagnosis import diagnose
from hil.logs.harness import parse_harness_log
from hil.system.process import last_lines

T = TypeVar("T")

REPLY_WAIT = 5.0
"""The time for a command that runs no inference."""
ATTEMPTS = 5
BANNER = b"m-init-done"
WINDOW_MARKS = b"m-infer-start", b"m-infer-done"
_GLANCE = 2.0
_QUIET = 0.2
_TAIL = 4096


class _Pace(NamedTuple):
    chunk: int
    """The bytes in one `db` command. A command may have 80 characters; the runner sends 66."""
    pause: float
    """The seconds before each character, for a receiver that has no interrupt and no FIFO."""


_PACES = (_Pace(30, 0), _Pace(26, 0.001), _Pace(26, 0.005))


class SlipError(Exception):
    """A reply is not as it must be, which a lost or damaged byte could explain."""

    def __init__(self, what: str, kind: type[HilError] = FarmError) -> None:
        """`kind` is the error that it stands for if every attempt ends in it."""
        super().__init__(what)
        self.kind = kind


class Console:
    """All that the device sends is appended to `log`, but for the bare m-ready of each chunk."""

    def __init__(self, device: Device, firmware: Firmware, log: bytearray) -> None:
        self._device, self._firmware, self._log = device, firmware, log
        self._pace, self._read_to = 0, len(log)
        self.times: dict[bytes, float] = {}
        """When the marks of a window arrived, in the last reply."""
        self.retries = 0

    @property
    def chunk_bytes(self) -> int:
        return _PACES[self._pace].chunk

    def greet(self, silence: float, seconds: float) -> str | None:
        """Let a firmware start, unless it is silent for long, and return its reply to `profile`."""
        self._receive(min(silence, seconds), until=time.monotonic() + seconds)
        profile = self._synchronise(seconds)
        self._pace = 0  # A slow start is no sign of a slow receiver, which will slip again.
        return profile

    def retried(self, work: Callable[[], T]) -> T:
        """Repeat work that slips, more slowly from its second slip on."""
        slips: list[SlipError] = []
        while len(slips) < ATTEMPTS:
            try:
                return work()
            except SlipError as slip:
                slips.append(slip)
            self.retries += 1
            if len(slips) > 1:
                self._slow_down()
            start = self._read_to
            if not self._synchronise(4 * _GLANCE):
                raise self.crash(start) or NoAnswerError(f"{slips[-1]}, and then it fell silent.")
        # The same complaint every time is the firmware's own, and no accident of the link.
        if len(set(map(str, slips))) == 1 and slips[0].kind is not FarmError:
            raise slips[0].kind(f"{slips[0]}.")
        raise FarmError(
            f"{ATTEMPTS} attempts failed. In the last, {slips[-1]}. Check the cable and `baud`."
        )

    def ask(self, command: str, seconds: float = REPLY_WAIT) -> str:
        """Return the reply, unless it is one of the firmware's complaints."""
        reply = self.reply_to(command, seconds)
        if complaint := replies.size_complaint(reply):
            raise InputError(
                f"the firmware refuses its input: {complaint}. Declare what it takes, as in "
                'inputs = [{ type = "int8", shape = [49, 10] }].'
            )
        if error := replies.error_in(reply):
            verb = command.split()[0]
            raise SlipError(f"the firmware answers `{verb}` with e-[{error}]", SubjectError)
        return reply

    def reply_to(self, command: str, seconds: float = REPLY_WAIT) -> str:
        log, start, verb = self._log, self._read_to, command.split()[0]
        deadline, self.times = time.monotonic() + seconds, {}
        try:
            self._send(command)
            while (reply := self._receive(min(seconds, _GLANCE), deadline)) is None:
                # What a firmware has printed before its window is not the cause of a silence.
                if crash := self.crash(max(start, log.rfind(WINDOW_MARKS[0], start))):
                    raise crash
                if time.monotonic() > deadline:
                    break
        except LinkRestoredError:
            raise SlipError("the serial port vanished") from None
        if log.find(BANNER, start) >= 0:
            raise self.crash(start) or DeviceResetError(f"the device reset itself in `{verb}`.")
        if reply is None:
            if log.find(b"m-warmup", start) >= 0 and WINDOW_MARKS[1] not in self.times:
                raise NoAnswerError(f"`{command}` did not end in {seconds:g} s.")
            raise SlipError(f"`{verb}` had no answer")
        if reply.strip() == "m-ready":
            del log[start : self._read_to]
            self._read_to = start
        return reply

    def crash(self, start: int) -> HilError | None:
        """Return the error for a crash that the log shows from this place on."""
        said = bytes(self._log[max(start, len(self._log) - _TAIL) :])
        # An image of hil's own reports a fault as the harness does.
        finding = parse_harness_log(said).failure if b"@hil" in said else diagnose(clean(said))
        return error_of(finding, self._firmware) if finding else None

    def _synchronise(self, seconds: float) -> str | None:
        """Ask for the profile until it is the last thing said, which ends any half-sent command."""
        deadline, misses = time.monotonic() + seconds, 0
        while time.monotonic() < deadline:
            self._send("profile")
            found = ""
            while (reply := self._receive(_QUIET if found else _GLANCE)) is not None:
                found = reply
                if time.monotonic() > deadline + _GLANCE:
                    return None
            if "m-profile" in found or "m-model" in found:
                return found
            # The first miss may be the rest of an earlier command, or noise from the reset.
            if (misses := misses + 1) > 1:
                self._slow_down()
        return None

    def _slow_down(self) -> None:
        self._pace = min(self._pace + 1, len(_PACES) - 1)

    def _send(self, command: str) -> None:
        data, pause = f"{command}%".encode(), _PACES[self._pace].pause
        for piece in [data[at : at + 1] for at in range(len(data))] if pause else [data]:
            time.sleep(pause)
            self._device.write(piece)

    def _receive(self, seconds: float, until: float = 0) -> str | None:
        """Return all up to the next m-ready, or None after so many seconds.

        Anything that is printed starts those seconds again, up to the time `until`.
        """
        log, deadline, searched = self._log, time.monotonic() + seconds, self._read_to
        while not (ready := replies.READY.search(log, searched)):
            if time.monotonic() > deadline:
                return None
            searched = max(self._read_to, len(log) - 100)
            if read_into(log, self._device):
                now = time.monotonic()
                deadline = max(deadline, min(now + seconds, until))
                for mark in (mark for mark in WINDOW_MARKS if log.find(mark, searched) >= 0):
                    self.times.setdefault(mark, now)
        start, self._read_to = self._read_to, ready.end()
        return log[start : self._read_to].replace(b"\0", b"").decode("ascii", "replace")


ENERGY_BAUD = 9600
BANNER_WAIT = 4.0
"""How long a firmware may be silent after its start before it is spoken to."""
_PRINTED_A_SECOND = 100
"""The bytes that `db print` is sure to show in a second, even at 9,600 baud."""
_PATTERN = bytes((167 * at + 13) % 256 for at in range(256))


@dataclass(frozen=True)
class Inferred:
    """The reply to `infer`."""

    reply: str
    laps: list[int]
    """Its two time stamps. A firmware in energy mode pulses a pin instead, and has none."""
    host_seconds: float
    """The time between the lines that open and close the window, by this computer's clock."""

    @property
    def has_stamps(self) -> bool:
        return "m-lap-us" in self.reply

    @property
    def has_empty_results(self) -> bool:
        """A firmware whose printf has no floats prints only the brackets."""
        return replies.results_in(self.reply) == []


class Dut:
    """A connection to the firmware, which MLPerf Tiny calls the device under test."""

    def __init__(self, device: Device, firmware: Firmware, timeout: float, log: bytearray) -> None:
        self.device, self.log, self.timeout = device, log, timeout
        self._firmware, self._console = firmware, Console(device, firmware, log)
        self._can_print = False
        self._repeats_results: bool | None = None
        self.name = self.model = ""
        self.notes: list[str] = []
        """What could not be proved about this firmware."""

    @property
    def retries(self) -> int:
        return self._console.retries

    @property
    def shows_damage(self) -> bool:
        """Say whether both an input and its results can be read again, once one has been run."""
        return self._can_print and bool(self._repeats_results)

    def start(self, baud: int) -> None:
        """Write the image, see it start, and ask what it is."""
        start = len(self.log)
        self.device.load_and_listen(self._firmware, baud)
        limit = min(HELLO_TIMEOUT, self.timeout) if self.device.is_wired else HELLO_TIMEOUT
        if (profile := self._console.greet(BANNER_WAIT, limit)) is None:
            raise self._console.crash(start) or NoAnswerError(
                f"the firmware does not answer MLPerf Tiny's `profile` at {baud:,} baud. Check "
                f"`baud`, which in energy mode is usually {ENERGY_BAUD}."
                + (last_lines(clean(bytes(self.log[start:][-4096:])), 3) or " It printed nothing.")
            )
        self.model = replies.field(profile, "model")
        self.name = replies.field(self._console.retried(lambda: self._console.ask("name")), "name")
        if self.log.find(BANNER, start) >= 0:
            return
        if self._console.retried(lambda: self._buffer(0)):
            raise FarmError(
                "the firmware printed no m-init-done and still holds an earlier input, so it has "
                "not started anew, and may be an older one. Check the flasher and the port."
            )
        self.notes.append("the firmware's m-init-done was not seen, but it held no earlier input")

    def check_link(self, size: int) -> None:
        """Load every value of a byte, or `size` of them, and read them back."""
        pattern = _PATTERN[:size]

        def once() -> bool:
            self._load(pattern, read_back=False)
            return bool(self._buffer(len(pattern), pattern))

        self._can_print = self._console.retried(once)
        if not self._can_print:
            self.notes.append("the firmware has no `db print`, so inputs were run twice")

    def load(self, content: bytes) -> None:
        self._console.retried(lambda: self._load(content))

    def infer(self, count: int, warmup: int) -> Inferred:
        """Run inferences once only, because a meter may be counting the windows."""
        try:
            return self._infer(count, warmup)
        except SlipError as slip:
            raise FarmError(f"{slip}.") from None

    def try_inference(self) -> Inferred:
        return self._console.retried(lambda: self._infer(1, 1))

    def results_of(self, content: bytes, count: int, *, read_back: bool = True) -> list[str]:
        """Run one input. Its `count` results are asked for twice, which shows a damaged digit."""

        def once() -> list[str]:
            self._load(content, read_back=read_back)
            found = self._results(self._infer(1, 0).reply)
            if len(found) != count:
                raise SlipError(
                    f"the firmware gives {len(found)} results where {count} are expected. Declare "
                    f'them, as in outputs = [{{ type = "float32", shape = [{len(found)}] }}]',
                    InputError,
                )
            if self._repeats_results is None:
                again = [replies.results_in(self._console.reply_to("results")) for _ in range(2)]
                self._repeats_results = bool(again[0]) and again[0] == again[1]
                if not self._repeats_results:
                    self.notes.append("`results` does not repeat them, so inputs were run twice")
            if self._repeats_results and replies.results_in(self._console.ask("results")) != found:
                raise SlipError("`results` gives other numbers than `infer` gave")
            return found

        return self._console.retried(once)

    def _buffer(self, size: int, sent: bytes | None = None) -> list[int]:
        """Return what the firmware shows of its buffer, which must be what was `sent`."""
        seconds = REPLY_WAIT + size / _PRINTED_A_SECOND
        found = replies.buffer_in(self._console.reply_to("db print", seconds))
        if sent is not None and (found or self._can_print) and found != list(sent):
            raise SlipError("`db print` shows other bytes than were sent")
        return found

    def _load(self, content: bytes, *, read_back: bool = True) -> None:
        size, step = len(content), self._console.chunk_bytes
        _, expects, announced = self._console.ask(f"db load {size}").partition("Expecting")
        if expects and str(size) not in announced.split():
            raise SlipError(f"the firmware does not expect the {size:,} bytes announced")
        for at in range(0, size, step):
            reply = self._console.ask(f"db {content[at : at + step].hex()}")
            if ("m-load-done" in reply) != (at + step >= size):
                raise SlipError(f"the firmware has not counted the {size:,} bytes sent")
        if read_back and self._can_print:
            self._buffer(size, content)

    def _infer(self, count: int, warmup: int) -> Inferred:
        reply = self._console.ask(f"infer {count} {warmup}", self.timeout)
        if (ran := replies.count_in(reply)) is None or len(self._console.times) < len(WINDOW_MARKS):
            raise SlipError(f"the reply to `infer {count} {warmup}` lacks its start or its end")
        if ran != count:
            raise SlipError(f"the firmware ran {ran:,} inferences, and not {count:,}")
        opened, closed = (self._console.times[mark] for mark in WINDOW_MARKS)
        return Inferred(reply, replies.laps_in(reply), closed - opened)

    def _results(self, reply: str) -> list[str]:
        reply = reply if "m-results" in reply else self._console.ask("results")
        if not (found := replies.results_in(reply)):
            said = last_lines(clean(reply.rpartition("m-ready")[0].encode()), 1)
            raise SlipError(f"the firmware's results are no numbers:{said}", SubjectError)
        return found
