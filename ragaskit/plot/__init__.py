"""Six figures. Each takes its data first and `ax=`, returns the Axes, and changes no global style.

The data is a Report, whose claims are then drawn too, or anything that `load` takes.
"""

from ragaskit.plot.counts import denominators
from ragaskit.plot.forest import differences
from ragaskit.plot.grid import verdicts
from ragaskit.plot.noise import replays
from ragaskit.plot.planning import power
from ragaskit.plot.ruler import steps

__all__ = ["denominators", "differences", "power", "replays", "steps", "verdicts"]
