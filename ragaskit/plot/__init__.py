"""Figures. Each takes its data first and `ax=`, returns the Axes, and changes no global style.

The data is a Report, whose claims are then drawn too, or anything that `load` takes.
"""

from ragaskit.plot.changes import differences, power, verdicts
from ragaskit.plot.means import denominators, replays, steps

__all__ = ["denominators", "differences", "power", "replays", "steps", "verdicts"]
