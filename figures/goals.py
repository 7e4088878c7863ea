"""Holding a script's figures to their goals, so that its exit status says whether it met them."""

import sys
from collections.abc import Callable

_met: list[bool] = []


def _hold(name: str, figure: float, is_met: bool, goal: str) -> None:
    _met.append(is_met)
    print(f"{name}: {figure:.4g} (goal: {goal}){'' if is_met else ' MISSED'}", flush=True)


def at_most(name: str, figure: float, goal: float) -> None:
    _hold(name, figure, figure <= goal, f"at most {goal:g}")


def at_least(name: str, figure: float, goal: float) -> None:
    _hold(name, figure, figure >= goal, f"at least {goal:g}")


def run(main: Callable[[], None]) -> None:
    """Run the script to its end, and exit with 1 unless it had goals and met them all."""
    main()
    sys.exit(not (_met and all(_met)))
