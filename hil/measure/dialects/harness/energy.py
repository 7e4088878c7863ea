"""Has the harness run windows of inferences while the device's meter samples."""

import math
import os
import time

from hil.config.benchmark import EnergySettings
from hil.config.job import Job, Purpose
from hil.devices.meters.meter import Marking
from hil.devices.protocols.harness import Harness
from hil.devices.protocols.harness_errors import NoMarkerError, UnknownCommandError
from hil.devices.twins.table import has_twin, twin_emulator_of
from hil.energy.figures import Energy
from hil.energy.trace import WINDOWS, check_steady, energy_of
from hil.errors import FarmError, SetUpError
from hil.models import code
from hil.models.model import Model
from hil.units import Unit

UNWANTED = "HIL_WITHOUT_ENERGY"
"""The variable that a bisection of another metric sets to 1."""
TWIN_SECONDS = 0.25
"""The default length of a window on a twin, whose second takes far longer than a real one."""
REST_SECONDS = 0.1
PULSE_SECONDS = 100e-6
_MARGIN = 1.02
"""Inferences that follow each other closely can be a little faster than a single one."""
_DRAIN_BITS, _LEAST_DRAIN_SECONDS = 1280, 0.01
"""The UART is given the time for 128 bytes, which is over twice what it has just been handed."""
_SPIN = 20_000
_TWIN_SLOWNESS = 30


def _ticks_a_second(job: Job, harness: Harness) -> int:
    device, board = harness.device, job.target.board
    if (harness.image.unit or device.unit) is Unit.INSTRUCTIONS:
        if device.bridge:
            return device.bridge.instructions_a_second()
        if has_twin(board):
            return twin_emulator_of(board).instructions_a_second(board, harness.clock_hz)
    if not harness.clock_hz:
        raise SetUpError(
            "the port states no clock, so a window of the meter cannot be held against its timer. "
            "Return the timer's ticks a second from hil_port_clock_hz."
        )
    return harness.clock_hz


def least_seconds(job: Job) -> float:
    settings = job.tuning.energy or EnergySettings.model_construct()
    is_stated = "seconds" in settings.model_fields_set
    return TWIN_SECONDS if job.target.virtual and not is_stated else settings.seconds


def _needs_renewing(model: Model) -> bool:
    """Say whether what one inference leaves behind could change the work of the next.

    Any bytes are a fair input to a quantised model, but not as floats, as indices or to C code.
    """
    is_code = any(stage.model.format == code.FORMAT for stage in model.chain)
    is_quantised = all(x.dtype.kind in "iu" and x.dtype.itemsize <= 2 for x in model.inputs)
    return is_code or not is_quantised


def _rest_marker(harness: Harness, pulse: int) -> None:
    try:
        harness.rest_marker(pulse)
    except UnknownCommandError:
        raise SetUpError(
            "the device has a meter, but the image has the harness of an earlier hil, which marks "
            "no windows. Renew your copy of firmware/, or run `hil export-harness --force DIR`."
        ) from None
    except NoMarkerError:
        raise SetUpError(
            "the device has a meter, but its port has no marker pin. Give the port "
            "hil_port_marker, or under Zephyr the alias hil-marker, as docs/porting.md says."
        ) from None


def measure_energy(job: Job, harness: Harness, latency: float) -> Energy | None:
    """Measure inferences of `latency` ticks each. Raises FarmError for a trace that is in doubt."""
    meter = harness.device.meter
    if meter is None or os.environ.get(UNWANTED) == "1":
        return None
    rate, seconds = _ticks_a_second(job, harness), least_seconds(job)
    if not (spin_ticks := harness.spin(_SPIN)):
        raise FarmError("dead timer: a busy loop took 0 ticks. Check the port's counter.")
    rounds_a_second = _SPIN * rate / spin_ticks
    drain = max(_DRAIN_BITS / job.target.board.baud, _LEAST_DRAIN_SECONDS)
    settle = math.ceil(drain * rounds_a_second)
    pulse = math.ceil(PULSE_SECONDS * rounds_a_second) if meter.marking is Marking.PULSES else 0
    count = math.ceil(_MARGIN * seconds * rate / latency)
    renew = _needs_renewing(harness.model)
    timeout = seconds * (_TWIN_SLOWNESS if job.target.virtual else 2)

    _rest_marker(harness, pulse)
    ticks = []
    with meter.capture(meter.marking) as trace:
        for _ in range(WINDOWS):
            time.sleep(REST_SECONDS)
            ticks.append(
                harness.window(count, settle=settle, pulse=pulse, renew=renew, timeout=timeout)
            )
    energy = energy_of(trace(), [count] * WINDOWS, [x / rate for x in ticks])
    if job.purpose is not Purpose.MEASURE:
        check_steady(energy)
    share = 1 - count * latency / sorted(ticks)[WINDOWS // 2]
    return energy.changed(renewing=round(max(share, 0), 2)) if renew else energy
