"""Which rows a published number is held against, and above all when it is not called wrong."""

from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.claims.link import Repository, link
from ragaskit.claims.parse import read_document
from tests.examples import flowing

METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]
WRONG = {"not_reproduced", "contradicted"}


def run(seed, n=12, **columns):
    scores = np.random.default_rng(seed).uniform(0.3, 1, (n, 4))
    asked = [f"Question {number}?" for number in range(n)]
    return pd.DataFrame(scores, columns=METRICS).assign(question=asked, **columns)


def means(table):
    return table[METRICS].mean().tolist()


def table(rows, digits=3, corner="Setup"):
    lines = [f"| {corner} | {' | '.join(METRICS)} |", "|-" * 5 + "|"]
    for name, values in rows.items():
        lines.append(f"| {name} | {' | '.join(f'{value:.{digits}f}' for value in values)} |")
    return "\n".join(lines) + "\n\n"


def bullets(values, digits=3):
    return "".join(f"- {m}: {v:.{digits}f}\n" for m, v in zip(METRICS, values, strict=True)) + "\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def audit(folder):
    def audit(text, source, **options):
        Path("README.md").write_text(dedent(text), encoding="utf-8")
        return rk.audit(source, Path("README.md"), **options)

    return audit


@pytest.fixture
def scan(folder):
    def scan(text, runs, name="README.md"):
        for file, content in {name: dedent(text), **runs}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            written = content if isinstance(content, str) else content.to_csv(index=False)
            (folder / file).write_text(written, encoding="utf-8")
        claims = rk.scan(folder).claims
        return claims[claims.kind == "level"]

    return scan


A, B, OTHER = run(1), run(2), run(3)


def test_a_row_is_tied_by_its_values_and_says_so(scan):
    claims = scan(table({"Ours": means(B), "Theirs": means(A)}), {"x/1.csv": A, "x/2.csv": B})
    assert set(claims.verdict) == {"reproduced"}
    assert claims.file.tolist() == ["x/2.csv"] * 4 + ["x/1.csv"] * 4
    assert set(claims.document) == {"README.md"}
    assert set(claims.tied_by) == {"4 values agree too closely for chance"}


def test_the_sides_of_a_change_are_tied_by_value(audit):
    text = f"Faithfulness went from {means(A)[0]:.4f} to {means(B)[0]:.4f}."
    claims = audit(text, {"plain": A, "boosted": B}).claims
    assert (claims.a[0], claims.b[0]) == ("plain", "boosted")


def test_unrelated_numbers_are_seldom_tied_and_never_accused():
    study = rk.load({f"run{seed}": run(seed) for seed in range(5)})
    rng, tied = np.random.default_rng(0), 0
    for _ in range(200):
        text = table({f"Model {name}": rng.normal(0.65, 0.06, 4) for name in "xyz"}, digits=2)
        claims = link(read_document(text, "README.md"), study, repository=Repository(Path()))
        quotes = [(claim.metric, claim.quotes[0]) for claim in claims if claim.quotes[0].tie]
        tied += bool(quotes)
        for metric, quote in quotes:
            mean = study.select(quote.config).runs[0].scores[metric].mean()
            assert abs(mean - float(quote.number.value)) < 0.01
    assert tied <= 10


def test_one_slip_in_a_row_that_matches_is_caught(scan):
    values = means(A)
    values[2] += 0.1
    claims = scan(table({"Ours": values}), {"a.csv": A, "b.csv": B})
    assert [verdict in WRONG for verdict in claims.verdict] == [False, False, True, False]


def test_a_run_that_shares_its_retrieval_scores_is_not_accused(scan):
    rival = [*means(OTHER)[:2], *means(A)[2:]]
    claims = scan(table({"Small": means(A), "Large": rival}), {"a.csv": A})
    assert claims.verdict.tolist() == ["reproduced"] * 4 + ["uncheckable"] * 4


def test_a_list_from_two_files_is_checked_against_one(scan):
    files = {"g.csv": A.drop(columns=METRICS[2:]), "r.csv": B.drop(columns=METRICS[:2])}
    claims = scan(bullets([*means(A)[:2], *means(B)[2:]]), files)
    assert sorted(claims.verdict) == ["reproduced"] * 2 + ["uncheckable"] * 2


def test_a_metric_that_the_rows_have_under_another_name(scan):
    text = table({"Ours": means(A)}, digits=4).replace("answer_relevancy", "answer_correctness")
    claims = scan(text, {"a.csv": A})
    assert (claims.metric.tolist(), set(claims.verdict)) == (METRICS, {"reproduced"})


def test_a_rounded_repeat_is_confirmed_with_its_table(scan):
    text = f"We reach a faithfulness of {means(A)[0]:.2f}.\n\n" + table({"Ours": means(A)})
    assert set(scan(text, {"a.csv": A, "b.csv": B, "c.csv": OTHER}).verdict) == {"reproduced"}


NAMED = table({"dense": means(OTHER), "hybrid": means(run(4))})
FILES = {"results/dense.csv": A, "results/hybrid.csv": B}


def test_numbers_that_clearly_mean_the_rows_are_accused(scan):
    text = "## Scores\n\nThey are saved in results/dense.csv.\n\n" + bullets(means(OTHER))
    assert set(scan(text, FILES).verdict) <= WRONG


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (bullets(means(OTHER)), "README.md"),
        ("On 200 questions:\n\n" + NAMED, "README.md"),
        (NAMED, "README.md"),
        (NAMED, "CHANGELOG.md"),
        (NAMED, "another_project/README.md"),
        (f"## Law\n{table({'dense': means(A), 'hybrid': means(B)})}## Tax\n{NAMED}", "README.md"),
        (table({"dense": means(OTHER), "graph": means(run(4))}), "README.md"),
        ("## dense\n```\n{'faithfulness': 0.1234, 'context_recall': 0.2345}\n```", "README.md"),
        ("Last year dense had a faithfulness of 0.12.", "README.md"),
    ],
    ids=lambda value: value[:14],
)
def test_numbers_that_may_be_another_runs_are_not(scan, text, name):
    assert not WRONG & set(scan(text, FILES, name).verdict)


def test_a_name_gives_way_to_the_values_of_its_kin(scan):
    claims = scan(table({"hybrid": means(OTHER)}), FILES | {"results/hybrid_v2.csv": OTHER})
    assert set(claims.file) == {"results/hybrid_v2.csv"}


def test_a_qualified_name_may_be_another_measure(audit):
    text = table({"a": [*means(A)[:3], 0.05]}).replace("recall", "recall (lexical)")
    assert audit(text, {"a": A}).claims.verdict.tolist() == ["reproduced"] * 3 + ["uncheckable"]


@pytest.mark.parametrize("columns", [None, {"kind": "config"}])
def test_overall_and_by_category(audit, columns):
    scores = {"faithfulness": [1, 1, 0.5, 0.5], "kind": ["hours"] * 2 + ["prices"] * 2}
    pd.DataFrame(scores).assign(question=["A?", "B?", "C?", "D?"]).to_csv("s.csv", index=False)
    text = "| Metric | Overall | hours | prices |\n|-|-|-|-|\n| Faithfulness | 0.75 | 1.00 | 0.60 |"
    claims = audit(text, "s.csv", columns=columns).claims
    assert claims.measured.tolist() == [0.75, 1, 0.5]
    assert claims.remedy.tolist() == ["keep", "keep", "correct"]


def test_a_table_by_category_finds_its_configuration(scan):
    kinds = {"category": ["lease", "sale"] * 6}
    a, b = A.assign(**kinds), B.assign(**kinds)
    text = table({kind: means(part) for kind, part in b.groupby("category")}, corner="Category")
    claims = scan(text, {"a.csv": a, "b.csv": b})
    assert set(zip(claims.verdict, claims.file, strict=True)) == {("reproduced", "b.csv")}
    assert claims.category.tolist() == ["lease"] * 4 + ["sale"] * 4


def with_history(text, name="README.md"):
    def at(scores):
        (loaded,) = rk.load({"scores": scores}).runs
        return replace(loaded, origin=replace(loaded.origin, path=Path("scores.csv")))

    study = replace(rk.load({"scores": A}), runs=(at(A),))
    repository = Repository(Path(), lambda: [("c2", at(OTHER)), ("c1", at(B))])
    claims = link(read_document(text, name), study, repository=repository)
    return [(claim.quotes[0].tie.commit, claim.quotes[0].tie.stale) for claim in claims[::4]]


def test_an_earlier_result_is_stale_only_if_it_is_given_as_the_result():
    assert with_history(bullets(means(B))) == [("c1", True)]
    assert with_history(bullets(means(B)), "CHANGELOG.md") == [("c1", False)]
    assert with_history("## v1\n" + bullets(means(B))) == [("c1", False)]
    assert with_history(table({"Draft": means(B), "Tuned": means(A)})) == [
        ("c1", False),
        (None, False),
    ]


def test_a_table_from_another_run_is_one_entry_with_a_table_to_paste(audit):
    values = means(OTHER)
    values[1] = means(A)[3]  # a lone coincidence, which is no slip
    report = audit(table({"**dense**": values, "hybrid": means(run(4))}), {"dense": A, "hybrid": B})
    assert set(report.claims.cause) == {"other_run"}
    assert flowing(str(report)).count("table does not follow from the saved rows") == 1
    corrected = table({"**dense**": means(A), "hybrid": means(B)})
    assert "\n".join(corrected.splitlines()[2:]) in report.to_markdown()


@pytest.mark.parametrize(
    ("text", "remedies"),
    [
        (
            "| Métrica | Marcador |\n|-|-|\n| Faithfulness | 0.80 |\n| Ans. Rel. | 0.75 |",
            "keep correct",
        ),
        (
            "Ici, la faithfulness moyenne est 0.85 et l'answer_relevancy moyenne 0.70.",
            "correct keep",
        ),
        ("Faithfulness: 0.80\n\n**Q2, no hit**\nIt declined (hence `faithfulness: 1.00`).", "keep"),
        (
            "## 结果（4 条，自评）\n- 忠实度：0.80\n### 备注\n先拿 2 条样本试了一下评测流程。",
            "keep",
        ),
        ("| Metric | Score | Asks |\n|-|-|-|\n| Faithfulness | 0.80 | Is it grounded? |", "keep"),
    ],
    ids=["a header", "French", "one question", "a pilot", "a description"],
)
def test_documents_about_the_only_run(audit, text, remedies):
    source = {"faithfulness": [0.93, 0.67, 0.81, 0.79], "answer_relevancy": [0.71, 0.69] * 2}
    assert audit(text, source).claims.remedy.tolist() == remedies.split()


def test_the_flag_for_an_unknown_label_can_be_pasted(audit):
    problem = audit(table({"Jo's best": means(OTHER)}), {"a": A, "b": B}).claims.problem[0]
    assert """--label 'Jo'"'"'s best=NAME'""" in problem


def test_a_reversed_winner_changes_the_conclusion(audit):
    source = {"a": {"context_recall": [1] * 9 + [0]}, "b": {"context_recall": [1] * 8 + [0] * 2}}
    text = "# On 20 questions\n| Setup | Context recall |\n|-|-|\n| a | 0.88 |\n| b | 0.93 |"
    screen = flowing(str(audit(text, source)))
    assert "The winner is reversed: on context_recall the rows put a ahead of b" in screen
    assert "over 10 questions and not 20" in screen


def test_a_mean_of_two_in_a_hundred_does_not_stand(audit):
    scores = {"a": [0.7] * 98 + [None] * 2, "b": [None] * 98 + [0.8, 0.9]}
    text = "| Setup | Context precision |\n|-|-|\n| a | 0.700 |\n| b | 0.850 |\n| Δ | +0.150 |"
    claims = audit(text, {k: {"context_precision": v} for k, v in scores.items()}).claims
    assert claims.remedy.tolist() == ["keep", "withdraw", "withdraw"]


def test_zeros_that_the_author_left_out(audit):
    text = "On the 3 questions that it scored, answer relevancy is 0.70."
    (claim,) = audit(text, {"answer_relevancy": [0] * 7 + [0.6, 0.7, 0.8]}).to_dict()["claims"]
    assert (claim["verdict"], claim["cause"]) == ("reproduced", "zeros_left_out")


def test_a_real_difference_between_wrong_numbers_does_not_stand_as_published():
    source = {"a": {"context_recall": [0] * 30}, "b": {"context_recall": [1] * 27 + [0] * 3}}
    source["a"]["context_recall"][:3] = [1] * 3
    assert rk.audit(source, "context_recall: a 0.10 -> b 0.80").claims.remedy[0] == "qualify"
