"""The knowledge base's scorecard."""

from collections.abc import Mapping

import pandas as pd

from ragaskit.retrieval.chunks import read_corpus
from ragaskit.retrieval.tables import paths_in
from ragaskit.scorecards.card import Scorecard
from ragaskit.scorecards.grading import TARGET, Grading, Issue, Mean, Measured, weighted
from ragaskit.scorecards.knowledge_parts import Parts, read_topics
from ragaskit.scorecards.rules import GivenRules
from ragaskit.wording import phrase


def knowledge_base(
    chunks: object,
    *,
    topics: object = None,
    authority: bool = True,
    target: str = TARGET,
    pass_mark: str | float = "general",
    rules: GivenRules = None,
    lang: str = "en",
) -> Scorecard:
    """Grade chunks on authority, content quality and structure. A heuristic: it reads no meaning.

    `chunks` is a table, a folder of Markdown or text files, or a list of strings, dicts or
    LangChain documents. `topics`, a list or a test set with keywords, is what they should cover.
    Switch `authority` off for internal documents, which have no publisher or ISBN.

    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset.", "Hold Reset."], authority=False)
    >>> card.dimension("structure").issues[-1]
    '1 of 2 chunks repeats an earlier one (chunk 2).'
    """
    grading = Grading.begin("knowledge_base", target, pass_mark, rules, lang)
    own = grading.rules["knowledge_base"]
    parts = Parts(read_corpus(chunks), read_topics(topics), own)
    dimensions = [
        _dimension(name, own["points"][name], weight, parts)
        for name, weight in own["weights"].items()
        if authority or name != "authority"
    ]
    scores = pd.DataFrame([{each.name: each.mean.score for each in dimensions}])
    grading.sources += paths_in(chunks, topics)
    grading.measures = parts.counts
    grading.sentences.append(phrase("scorecards.counted", **parts.counts))
    return grading.finish(Mean(float(weighted(scores, own["weights"]).iloc[0])), dimensions)


def _dimension(name: str, points: Mapping[str, float], weight: float, parts: Parts) -> Measured:
    measured = {part: getattr(parts, part)() for part, most in points.items() if most}
    earned = {part: points[part] * found.share for part, found in measured.items()}
    total = sum(points.values())
    issues = [
        Issue(
            phrase(f"scorecards.issue.{found.code or part}", **found.facts),
            phrase(f"scorecards.fix.{found.code or part}", **found.facts),
            100 * (points[part] - earned[part]) / total,
        )
        for part, found in measured.items()
        if found.share < 1
    ]
    breakdown = [
        phrase("scorecards.points", name=phrase(f"scorecards.part.{p}"), earned=e, most=points[p])
        for p, e in earned.items()
    ]
    score = Mean(100 * sum(earned.values()) / total)
    return Measured(name, score, weight, phrase("scorecards.list", items=breakdown), issues, earned)
