"""One problem: what is wrong, where, and on which questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ragaskit.wording import Phrase

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    configs: tuple[str, ...]
    metric: str | None
    questions: Sequence[str]
    detail: Phrase


def found(
    key: str,
    severity: Severity,
    configs: str | Sequence[str],
    metric: str | None = None,
    questions: Sequence[str] = (),
    /,
    **facts: Any,
) -> Finding:
    """Make a finding. `facts` fill in its wording, along with the questions' `ids` and count `n`.

    `key` is the finding's code, then a dot and a variant where it has several wordings.
    """
    code, _, variant = key.partition(".")
    ids = list(dict.fromkeys(questions))
    detail = Phrase(f"findings.{code}.{variant or 'detail'}", {"ids": ids, "n": len(ids)} | facts)
    whose = (configs,) if isinstance(configs, str) else tuple(configs)
    return Finding(code, severity, whose, metric, ids, detail)
