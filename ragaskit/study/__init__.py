"""The one shape that every source of scores is turned into."""

from ragaskit.study.run import Origin, Run
from ragaskit.study.study import Study

__all__ = ["Origin", "Run", "Study"]
