"""Steps and drift in a series of figures. Pure."""

import math

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]

_NEIGHBOURS = 3
_STEP_SIGMAS = 4
_DRIFT_WINDOWS = (30, 1000)
_DRIFT_POINTS = 6
_DRIFT_SHARE = 0.2
_DRIFT_CHANCE = 0.005


def _without_spikes(values: Floats) -> Floats:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, 1, "reflect"), 3)
    return np.asarray(np.median(windows, axis=1))


def _noise(values: Floats) -> float:
    """Estimate the standard deviation from neighbours' differences, which steps leave alone."""
    return float(np.median(np.abs(np.diff(values)))) / 0.954


def change_points(values: Floats) -> list[int]:
    """Find where a level begins that lasts for two points or more (PELT, by ruptures)."""
    if len(values) < 4 or not np.ptp(smooth := _without_spikes(values)):
        return []
    from ruptures import KernelCPD

    noise = max(_noise(values), float(np.ptp(smooth)) * 1e-4)
    scaled = (smooth - smooth[0]) / noise
    ends = KernelCPD("linear", min_size=2).fit_predict(scaled, pen=3 * math.log(len(values)))
    # A slope is cut into levels too, but has no jump where they meet.
    return [
        int(at)
        for at in ends[:-1]
        if abs(np.median(scaled[at:][:_NEIGHBOURS]) - np.median(scaled[:at][-_NEIGHBOURS:]))
        > _STEP_SIGMAS
        and abs(scaled[at] - scaled[at - 1]) > _STEP_SIGMAS / 2
    ]


def drift(values: Floats, allowance: float) -> tuple[float, int] | None:
    """Find how far the latest figures have crept up, and over how many (Mann-Kendall)."""
    for recent in (values[-count:] for count in _DRIFT_WINDOWS if len(values) >= _DRIFT_POINTS):
        end = max(len(recent) // 10, _NEIGHBOURS)
        rise = float(np.median(recent[-end:]) - np.median(recent[:end]))
        if rise <= max(_DRIFT_SHARE * allowance, 2 * _noise(recent)):
            continue
        from scipy.stats import kendalltau

        is_one_step = np.diff(_without_spikes(recent)).max() > 0.9 * rise > 8 * _noise(recent)
        chance = kendalltau(range(len(recent)), recent, alternative="greater").pvalue
        if chance < _DRIFT_CHANCE and not is_one_step:
            return rise, len(recent)
    return None
