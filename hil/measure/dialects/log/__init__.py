"""The dialect of a firmware that only prints: hil keeps its log, and reads the figures in that."""

import time
from dataclasses import dataclass

from hil.config.firmware import OwnFirmware
from hil.config.job import Job
from hil.devices.device import Device
from hil.devices.flashers.table import flasher_for
from hil.devices.protocols.channel import read_into
from hil.devices.protocols.harness import DEFAULT_TIMEOUT
from hil.devices.protocols.harness_errors import error_of
from hil.errors import FarmError, NoAnswerError
from hil.images.image import Firmware
from hil.logs.cleaning import clean
from hil.logs.diagnosis import diagnose, why_no_figures
from hil.logs.frames import Ends, Frames
from hil.logs.parse import NOTHING, hints_for, parse_log
from hil.measure.dialects import Ask, Measured, Raw, origin_of, static_memory
from hil.measure.dialects.log.checks import check_steady, checked_for_cuts
from hil.measure.dialects.log.figures import LogFigures, log_figures
from hil.measure.subjects import Subject
from hil.measurement import Measurement
from hil.system.process import last_lines
from hil.system.progress import Progress
from hil.units import Unit

LOOK_INTERVAL = 1.0
"""How often the new text is searched for a crash, which would otherwise wait for the timeout."""
_OVERLAP = 4096
_NO_WINDOWS = "a firmware with no `protocol` marks no windows for the device's meter"


def _capture(device: Device, settings: OwnFirmware, timeout: float, log: bytearray) -> bool:
    end, start = settings.end.encode(), len(log)
    deadline, look = time.monotonic() + timeout, time.monotonic() + LOOK_INTERVAL
    searched, unsent, found, is_doomed = start, settings.send.encode(), -1, False
    while (now := time.monotonic()) < deadline:
        chunk = read_into(log, device)
        if found < 0:
            found = log.find(end, max(start, len(log) - len(chunk) - len(end)))
        if found >= 0 and (not chunk or log.find(b"\n", found) >= 0):
            return True
        if now > look:
            # One more interval lets a crash finish its report.
            if is_doomed:
                break
            is_doomed = diagnose(clean(bytes(log[max(start, searched - _OVERLAP) :]))) is not None
            searched, look = len(log), now + LOOK_INTERVAL
            device.write(unsent)
            unsent = b""
    return False


@dataclass(frozen=True, kw_only=True)
class _Read(Raw):
    figures: LogFigures


@dataclass(frozen=True)
class PreparedLog:
    job: Job
    progress: Progress
    settings: OwnFirmware
    firmware: Firmware
    saved: Frames | None

    @property
    def raw(self) -> _Read | None:
        if self.saved is None:
            return None
        figures = self._figures(self.saved, is_emulated=self.job.target.is_emulated)
        return _Read(log=b"", unit=figures.timing.unit, figures=figures)

    def drive(self, device: Device, log: bytearray, must_load: bool) -> _Read:
        """Write the image and keep its log. With no build id to ask for, it is always written."""
        settings, start = self.settings, len(log)
        timeout = self.job.tuning.timeout or DEFAULT_TIMEOUT
        self.progress("running")
        device.load_and_listen(self.firmware, settings.baud)
        has_ended = _capture(device, settings, timeout, log)
        own = bytes(log[start:])
        if not has_ended:
            if finding := diagnose(clean(own)) or why_no_figures(clean(own)):
                raise error_of(finding, self.firmware)
            said = last_lines(clean(own[-_OVERLAP:]), 3) or " It printed nothing."
            raise NoAnswerError(f"no line with {settings.end!r} came in {timeout:g} s.{said}")
        line_end = own.find(b"\n", own.find(settings.end.encode()))
        own = own[: line_end + 1] if line_end >= 0 else own
        # Only its log can show that the device has had a mishap, which the farm can get over.
        frames = parse_log(own, settings.log, settings.patterns, ends=self._known_ends(device))
        if frames.failure is NOTHING:
            raise FarmError(f"{NOTHING.message}.{hints_for(own)}")
        return _Read(
            log=own,
            unit=device.unit,
            provenance=device.provenance(),
            flashed=device.is_wired or None,
            has_meter=device.meter is not None,
            figures=self._figures(frames, is_emulated=device.unit is Unit.INSTRUCTIONS),
        )

    def _known_ends(self, device: Device) -> Ends:
        """Say which ends were heard. A flasher that has the port may take the first words."""
        is_late = device.is_wired and flasher_for(self.job.target).needs_port
        return Ends.LAST if is_late else Ends.BOTH

    def _figures(self, frames: Frames, *, is_emulated: bool) -> LogFigures:
        if frames.failure:
            raise error_of(frames.failure, self.firmware)
        figures = log_figures(frames, self.settings.latency, is_emulated)
        check_steady(self.job, figures.timing)
        return checked_for_cuts(self.job, frames, figures, is_saved=self.saved is not None)

    def analyse(self, raw: _Read) -> Measured:
        timing, arena, quality, consumption, printing = raw.figures
        measurement = Measurement.of(
            origin_of(self.job, self.firmware, raw, {}),
            timing,
            static_memory(self.firmware).changed(**arena.model_dump(exclude_unset=True)),
            quality,
            consumption.changed(unmetered=_NO_WINDOWS if raw.has_meter else ""),
            printing.changed(log_patterns=self.settings.patterns),
        )
        return Measured(measurement)


def prepare(subject: Subject, ask: Ask) -> PreparedLog:
    firmware = subject.firmware()
    return PreparedLog(subject.job, subject.progress, subject.settings, firmware, subject.log)
