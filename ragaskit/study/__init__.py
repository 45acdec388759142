"""The one shape that every source of scores is turned into."""

from ragaskit.study.run import Origin, Provenance, Run, run_labels
from ragaskit.study.study import Study, with_scales

__all__ = ["Origin", "Provenance", "Run", "Study", "run_labels", "with_scales"]
