"""The four questions, each answered in a sentence or two."""

from collections import Counter
from collections.abc import Iterator

from ragaskit.checks.evidence import Evidence
from ragaskit.render.blocks import Point, Tone
from ragaskit.wording import Phrase, Wording, phrase


def point(evidence: Evidence, check: str, say: Wording) -> Point:
    answer = say.sentences(*_ANSWERS[check](evidence))
    return Point(_tone(evidence, check), answer, say(f"checklist.{check}.label"))


def _tone(evidence: Evidence, check: str) -> Tone:
    if check == "verdict_sets" and len(evidence.study.runs) == 1:
        return "note"
    if problems := [f.severity for f in evidence.findings_of(check) if f.severity != "note"]:
        return problems[0]
    # However fine the scores, one question out of a handful moves the mean by more than the margin.
    handful = any(0 < panel.count < 1 / evidence.margin for panel in evidence.panels)
    return "warning" if check == "step_size" and handful else "good"


def _denominator(evidence: Evidence) -> Iterator[Phrase]:
    levels = list(evidence.counted.values())
    short = [level for level in levels if level.scored < level.questions]
    if short:
        worst = min(short, key=lambda level: (not level.scored, level.scored / level.questions))
        yield phrase("checklist.denominator.short", n=len(short), total=len(levels), **vars(worst))
    else:
        asked = sorted({level.questions for level in levels})
        yield phrase("checklist.denominator.whole", asked=asked)
    codes = {finding.code for finding in evidence.findings_of("denominator")}
    if "duplicate_questions" in codes:
        yield phrase("checklist.denominator.duplicates")
    if "rows_dropped" in codes and not short:
        yield phrase("checklist.denominator.patched")


def _step_size(evidence: Evidence) -> Iterator[Phrase]:
    steps = [evidence.stepped[panel] for panel in evidence.panels if panel.count]
    coarse = {
        (f.configs[0], f.metric) for f in evidence.findings_of("step_size") if f.severity != "note"
    }
    if jumpy := [step for step in steps if (step.config, step.metric) in coarse]:
        metrics = list(dict.fromkeys(step.metric for step in jumpy))
        question = max(step.question for step in jumpy)
        yield phrase(
            "checklist.step_size.coarse", metrics=metrics, n=len(metrics), question=question
        )
    elif steps:
        yield phrase("checklist.step_size.fine", question=max(step.question for step in steps))
    else:
        yield phrase("checklist.step_size.unscored")
    if steps:
        yield phrase("checklist.step_size.decimals", n=min(step.decimals for step in steps))


def _noise(evidence: Evidence) -> Iterator[Phrase]:
    noises = [evidence.replayed[panel] for panel in evidence.panels if panel.count]
    spans = {name: metric.span for name, metric in evidence.study.metrics.items()}
    measured = [noise for noise in noises if noise.basis in ("replays", "free_replays")]
    unmeasured = sum(noise.basis == "unmeasured" for noise in noises)
    if measured:
        worst = max(measured, key=lambda noise: (noise.sd / spans[noise.metric], noise.high))
        yield phrase(f"checklist.noise.{worst.basis}", **vars(worst))
    if unmeasured:
        key = "partly" if measured else "unmeasured"
        yield phrase(f"checklist.noise.{key}", n=unmeasured, total=len(noises))
    elif not measured:
        yield phrase("checklist.noise.no_judge")


def _verdict_sets(evidence: Evidence) -> Iterator[Phrase]:
    rows = list(evidence.checkable.values())
    if not rows:
        yield phrase(f"checklist.verdict_sets.{'unpaired' if evidence.compared else 'alone'}")
        return
    same = [f for f in evidence.findings_of("verdict_sets") if f.code == "same_verdicts"]
    if same:
        yield phrase("checklist.verdict_sets.same", **vars(same[0]), n=len(same[0].questions))
    blame = sum((Counter(row.blame) for row in rows), Counter[str]())
    parts = [phrase(f"report.blame.{name}", n=n) for name, n in blame.most_common()]
    key = "changed" if blame else "unchanged"
    yield phrase(f"checklist.verdict_sets.{key}", n=blame.total(), pairs=len(rows), parts=parts)


_ANSWERS = {
    "denominator": _denominator,
    "step_size": _step_size,
    "noise": _noise,
    "verdict_sets": _verdict_sets,
}
