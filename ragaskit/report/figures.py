"""Which figures stand under which check."""

from ragaskit.checks.evidence import Evidence
from ragaskit.render.blocks import Figure
from ragaskit.wording import Wording


def of_check(evidence: Evidence, check: str, say: Wording) -> list[Figure]:
    return []
