"""Figures. Each takes its data first and `ax=`, returns the Axes, and changes no global style.

The data is a Report, whose claims are then drawn too, or anything that `load` takes.
"""

from ragaskit.plot.changes import differences, power, verdicts
from ragaskit.plot.means import denominators, replays, steps
from ragaskit.plot.people import agreement
from ragaskit.plot.slices import categories, history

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
