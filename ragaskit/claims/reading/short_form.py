"""`METRIC: [CONFIG] VALUE [-> [CONFIG] VALUE] [n=N]`."""

import re

from ragaskit.claim import Claim, Quote
from ragaskit.claims.reading import cues, drafts
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import ARROW, FIGURE, NUMBER, SPREAD, narrow
from ragaskit.readers import names

_FORM = re.compile(r"([^:]{1,80}): ?(.{1,400}?)(?:,? \(?n ?= ?([1-9]\d{0,8})\)?)?", re.IGNORECASE)
_SIDE = re.compile(rf"(?:(.{{1,160}}?) )??({NUMBER}){SPREAD}")
_CONFIG = re.compile(r"(?!.*\bn ?=)\w[^\s,;:]*(?: [^\s,;:]+){0,4}")
_IDENTIFIER = re.compile(r"(?=.*_)[^\W\d][\w.=/+@-]*")
_PROSE = re.compile(
    cues.any_of(
        "from to by about around approx\\w* roughly nearly above below under", "[从到至约]"
    ),
    re.IGNORECASE,
)
_CUSTOM_METRIC = re.compile(r"[^\W\d][\w@.()=-]*(?: [\w@.-]+){0,2}")


def read_short_form(text: str, known: Known, any_metric: bool = False) -> Claim | None:
    """The claim, if the whole text is a short form. `any_metric` admits an unknown metric."""
    form = _FORM.fullmatch(" ".join(narrow(text).split()))
    if not form:
        return None
    name, questions = form[1].strip(), int(form[3]) if form[3] else None
    metric = known.metrics.named(name) or (_other_metric(name, known) if any_metric else None)
    sides = [_side(side.strip(), known) for side in re.split(ARROW, form[2])] if metric else []
    match metric, sides:
        case str(metric), [Quote() as stated]:
            return drafts.level(text, metric, stated, questions)
        case str(metric), [Quote() as before, Quote() as after]:
            return drafts.change(text, metric, before, after, questions)
    return None


def _other_metric(name: str, known: Known) -> str | None:
    is_something_else = (
        any(known.metrics.mentions(name))
        or known.labels.knows(name)
        or names.rules_out_a_score(name)
        or cues.UNREAL.search(name)
    )
    own = name if _CUSTOM_METRIC.fullmatch(name) and not is_something_else else None
    return known.metrics.half_named(name) or own


def _side(text: str, known: Known) -> Quote | None:
    side = _SIDE.fullmatch(text)
    if not side:
        return None
    label, figure = side.groups()
    if not label or known.labels.knows(label) or _IDENTIFIER.fullmatch(label):
        return drafts.quote(figure, label)
    is_prose = (
        not _CONFIG.fullmatch(label)
        or any(FIGURE.fullmatch(word) for word in label.split())
        or any(cue.search(label) for cue in (_PROSE, cues.UNREAL, cues.MOVEMENT))
        or any(known.metrics.mentions(label))
    )
    if is_prose:
        return None
    # `faithfulness: mean 0.8` names no configuration.
    is_a_name = len(label) == 1 or cues.GLUE.sub("", label).strip()
    return drafts.quote(figure, label if is_a_name else None)
