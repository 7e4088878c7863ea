"""What a count of right answers can and cannot show."""

import math

LEVEL = 0.05
"""A p-value at or below this is called significant."""
FEWEST_FLIPS = math.ceil(1 - math.log2(LEVEL))
"""So many samples must flip, all the same way, before the paired test can call it a change."""

_Z = 1.959964


def interval(right: int, count: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share."""
    centre = right + _Z**2 / 2
    reach = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4)
    return max((centre - reach) / (count + _Z**2), 0), min((centre + reach) / (count + _Z**2), 1)


def chance_of_at_most(right: int, count: int, share: float) -> float:
    """Return the chance that at most `right` of `count` samples are right, given the true share."""
    # Importing SciPy takes a noticeable part of a short run, so it waits until it is needed.
    from scipy.special import bdtr

    return float(bdtr(right, count, share))


def chance_in_subset(right: int, count: int, all_right: int, all_count: int) -> float:
    """Return the chance of at most `right` among `count` samples that are drawn from all."""
    from scipy.stats import hypergeom

    return float(hypergeom.cdf(right, all_count, all_right, count))


def paired_test(now_wrong: int, now_right: int) -> float:
    """Return the two-sided p-value of McNemar's exact test on the samples that flipped."""
    if now_wrong == now_right:
        return 1
    return min(2 * chance_of_at_most(min(now_wrong, now_right), now_wrong + now_right, 0.5), 1)


def beats_chance(right: int, count: int, chance: float) -> bool:
    """Say whether so many right answers are significantly more than guessing would give."""
    return right == count or chance_of_at_most(count - right, count, 1 - chance) <= LEVEL
