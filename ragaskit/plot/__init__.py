"""Figures. Each takes its data first and `ax=`, returns the Axes, and changes no global style.

The data is a Report, whose claims are then drawn too, or anything that `load` takes.
"""

from ragaskit.plot.figures import (
    agreement,
    categories,
    denominators,
    differences,
    history,
    power,
    replays,
    steps,
    verdicts,
)

__all__ = [
    "agreement",
    "categories",
    "denominators",
    "differences",
    "history",
    "power",
    "replays",
    "steps",
    "verdicts",
]


def __dir__() -> list[str]:
    return __all__
