"""What stopping once it is settled saves, and how often it is wrong.

    python -m benchmarks.settling                   time to a decision, beside RAGAS
    python -m benchmarks.settling --rows 200
    python -m benchmarks.settling --tie             one configuration is no different
    python -m benchmarks.settling --pairs FOLDER    questions judged, on real results

For the time, RAGAS scores the first 30 questions and its time is scaled up, since it judges every
question at a steady rate; `--whole` runs it on all. Each folder in FOLDER holds the result files of
one project, and each pair of its configurations gives per-question differences to draw from.
"""

import argparse
import json
import random
import tempfile
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

import ragaskit as rk
from benchmarks.running import METRICS, WORKERS, timed, with_ragas
from ragaskit.running.schedule import LAST_ALPHA, compare_under, early_looks, early_rule
from ragaskit.stats.intervals import estimate
from ragaskit.study import Run
from tests.mock_judge import MockJudge, sentences, vector, words

MARGIN = 0.05
SAMPLE = 30
# The chance that one of the last two chunks is relevant, and that a new answer's sentence is true.
QUALITY = {"old": (0.5, 0.7), "better": (0.8, 1.0), "worse": (0.3, 0.5), "best": (0.95, 0.9)}
# Showing that nothing changed takes far more questions than showing a clear gap.
WITH_A_TIE = {name: QUALITY[name] for name in ("old", "better", "worse")} | {"same": QUALITY["old"]}


def make_study(count, seed, quality):
    """Each configuration keeps three of the five chunks, in another order, and half the answers."""
    dice = random.Random(seed)

    def sentence():
        return " ".join(f"w{dice.randrange(10**5):05}" for _ in range(13)).capitalize() + "."

    def chunk(fact, chance):
        first = fact if dice.random() < chance else sentence()
        return " ".join([first, *(sentence() for _ in range(4))])

    def answer(kept, chance):
        return " ".join(
            sentences(text)[1] if dice.random() < chance else sentence() for text in kept
        )

    study = {name: [] for name in quality}
    for number in range(count):
        facts = [sentence() for _ in range(4)]
        kept = [chunk(facts[0], 0.8), chunk(facts[1], 0.8), chunk("", 0)]
        usual = answer(kept, quality["old"][1])
        for name, (relevant, true) in quality.items():
            contexts = kept + [chunk(fact, relevant) for fact in facts[2:]]
            is_new = name != "old" and dice.random() < 0.5
            row = {
                "user_input": f"Question {number}: what about {kept[2][:34]}?",
                "reference": " ".join(facts),
                "retrieved_contexts": dice.sample(contexts, 5),
                "response": answer(kept, true) if is_new else usual,
            }
            study[name].append(row)
    return study


def by_arithmetic(row):
    """The four scores that the mock judge leads to, for the decision on every question."""
    contexts, facts = row["retrieved_contexts"], sentences(row["reference"])
    asked = np.array(vector(row["user_input"], None))
    inferred = np.array(vector(f"What about {' '.join(words(row['response'])[:8])}?", None))
    hits = np.array([any(fact in text for fact in facts) for text in contexts])
    return [
        np.mean([said in " ".join(contexts) for said in sentences(row["response"])]),
        asked @ inferred / np.linalg.norm(asked) / np.linalg.norm(inferred),
        (hits * hits.cumsum() / np.arange(1, 6)).sum() / max(hits.sum(), 1),
        np.mean([fact in " ".join(contexts) for fact in facts]),
    ]


def decisions(source):
    found = {}
    for row in rk.audit(source, baseline="old").to_dict()["comparisons"]:
        decision = row["verdict"]
        if decision == "supported":
            decision = "better" if row["delta"] > 0 else "worse"
        found[f"{row['b']} {row['metric']}"] = (decision, row["paired"], row["delta"])
    return found


def speed(study, latency, whole):
    count = len(study["old"])
    sample = {name: rows[: count if whole else SAMPLE] for name, rows in study.items()}
    delays = {"latency_ms": latency, "embed_latency_ms": latency / 4}
    with MockJudge() as mock, tempfile.TemporaryDirectory() as folder:
        scores, theirs = timed(with_ragas, mock, sample, **delays)
        judge = rk.Judge("mock", mock.url, "mock", workers=WORKERS)
        rk.evaluate(study["old"][:1], judge, METRICS, store=None, progress=False)
        mock.reset(**delays)
        start = time.perf_counter()
        options = {"baseline": "old", "until": "settled", "store": Path(folder, "s.db")}
        settled = rk.evaluate(study, judge, METRICS, progress=False, **options)
        early = decisions(settled)
        seconds, ours = time.perf_counter() - start, mock.stats()
    expected = [by_arithmetic(row) for rows in sample.values() for row in rows]
    np.testing.assert_allclose(scores, np.ravel(expected), atol=1e-6)
    final = decisions(
        {
            name: [row | dict(zip(METRICS, by_arithmetic(row), strict=True)) for row in rows]
            for name, rows in study.items()
        }
    )
    for name, (decision, used, _) in early.items():
        in_full, _, gap = final[name]
        print(f"{name:26} gap {gap:+.3f}  {decision} after {used}; on all: {in_full}")
    scale = count / len(sample["old"])
    return {
        "ragaskit": {"seconds": round(seconds, 1), "chat": ours["chat"]},
        "mean_in_flight": ours["mean_in_flight"],
        "ragas": {"seconds": round(theirs["seconds"] * scale, 1), "chat": theirs["chat"] * scale},
        "same_decisions": sum(early[name][0] == final[name][0] for name in early),
        "times_fewer_calls": round(theirs["chat"] * scale / ours["chat"], 2),
        "speedup": round(theirs["seconds"] * scale / seconds, 2),
    }


def real_differences(folder):
    """For each pair of configurations and each metric, the differences on common questions."""
    for project in sorted(path for path in Path(folder).iterdir() if path.is_dir()):
        files = [path for path in sorted(project.rglob("*.*")) if path.suffix in (".csv", ".json")]
        files = [p for p in files if p.suffix == ".csv" or not p.with_suffix(".csv").exists()]
        if len(files) < 2:
            continue
        study = rk.load(files)
        table = study.to_pandas()
        for name, metric in study.metrics.items():
            scores = table.pivot_table(name, "user_input", "config") / metric.span
            for a, b in combinations(scores, 2):
                differences = (scores[b] - scores[a]).dropna().clip(-1, 1).to_numpy()
                if len(differences) >= 10:
                    yield differences


def settle(draws, family):
    """Each draw's verdict (1 or -1 for a winner, 2 for equivalent, 0 for none), and its count."""
    count = draws.shape[1]
    alpha = early_rule(count, family, "old").alpha
    verdicts, used = np.zeros(len(draws), int), np.full(len(draws), count)
    for look, level in [*((look, alpha) for look in early_looks(count)), (count, LAST_ALPHA)]:
        part = draws[:, :look]
        low, high, p = estimate(part, -1.0, None, level)
        wins = p * family < level
        now = np.select([wins, (low > -MARGIN) & (high < MARGIN)], [np.sign(part.mean(1)), 2])
        fresh = (verdicts == 0) & (now != 0)
        verdicts[fresh], used[fresh] = now[fresh], look
    return verdicts, used


def audit_agrees(differences, verdict, used, family):
    """Whether the audit itself, at the last look taken, gives the verdict that `settle` did."""
    rule = early_rule(len(differences), family, "old")
    if used == len(differences):
        rule = replace(rule, alpha=LAST_ALPHA)
    questions = {"user_input": [f"Q{n}?" for n in range(used)]}
    runs = [
        Run.from_table(name, questions, {"faithfulness": (sign * differences[:used]).clip(0)})
        for name, sign in (("old", -1), ("new", 1))
    ]
    names = {1: "supported", -1: "supported", 2: "equivalent", 0: "inconclusive"}
    return compare_under(runs, rule, MARGIN).verdict == names[verdict]


def simulate(differences, shape, family, dice):
    """The questions judged, the shares of wrong verdicts and of false wins, and `audit_agrees`."""
    gap, draws = differences.mean(), dice.choice(differences, shape)
    verdicts, used = settle(draws, family)
    wrong = np.where(verdicts == 2, abs(gap) >= MARGIN, (verdicts != 0) & (verdicts * gap <= 0))
    # With its signs shuffled, a pair has no true difference.
    unfounded, _ = settle(draws * dice.choice([-1, 1], shape), family)
    agrees = audit_agrees(draws[0], verdicts[0], used[0], family)
    return used.mean(), wrong.mean(), (abs(unfounded) == 1).mean(), agrees


def savings(pairs, count, seed, family):
    dice = np.random.default_rng(seed)
    results = np.array([simulate(pair, (300, count), family, dice) for pair in pairs])
    used, is_large = results[:, 0], [abs(pair.mean()) >= 0.1 for pair in pairs]
    figures = {
        "family": family,
        "pairs": len(pairs),
        "audit_agrees": int(results[:, 3].sum()),
        "times_fewer": round(count / used.mean(), 1),
        "times_fewer_at_0.1": round(count / used[is_large].mean(), 1),
    }
    for name, column in (("wrong", 1), ("false_wins", 2)):
        # The worst of many is partly bad luck, so the three worst are drawn afresh, and more often.
        worst = [pairs[at] for at in np.argsort(results[:, column])[-3:]]
        again = [simulate(pair, (4000, count), family, dice)[column] for pair in worst]
        figures[name] = {"mean": round(results[:, column].mean(), 4), "worst_pair": max(again)}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--latency", type=float, default=200, help="ms for a chat request")
    parser.add_argument("--tie", action="store_true")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--pairs", metavar="FOLDER")
    args = parser.parse_args()
    if args.pairs:
        pairs = list(real_differences(args.pairs))
        for family in (1, 4):
            print(json.dumps(savings(pairs, args.rows, args.seed, family)))
    else:
        study = make_study(args.rows, args.seed, WITH_A_TIE if args.tie else QUALITY)
        print(json.dumps(speed(study, args.latency, args.whole)))


if __name__ == "__main__":
    main()
