"""What holds for every claim and every input."""

from contextlib import suppress
from fractions import Fraction
from unicodedata import normalize

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ragaskit.errors import InputError
from tests.claims.helpers import linked

METRICS = ["faithfulness", "context_recall", "answer_relevancy", "hit_rate@5"]
CONFIGS = ["dense", "hybrid", "hybrid_rerank"]
quick = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

figures = st.integers(1, 6).flatmap(
    lambda digits: st.integers(0, 10**digits).map(lambda n: f"{n / 10**digits:.{digits}f}")
)
configs = st.from_regex(r"[a-z][a-z0-9]{0,8}([_.-][a-z0-9]{1,7}){0,3}", fullmatch=True)
PIECES = [
    *METRICS, *CONFIGS, "Hybrid + Rerank", "忠实度", "0.35", "0,40", "85%", "1", "７", "²", ".5",
    "1.2.3", "from", "to", "rose", "with", "and", "vs", "从", "到", "的", "23 questions", "n=",
    "n", "Score", "Average", "->", "±", "(+0.05)", "\n", "\n\n", "\n|-|-|\n", "\n- ", "\n## ",
    "\n```\n", "**", "~~", "<table>", "<tr>", "<td>", "</table>", *"|:,;.。(){}'\"\t%_?",
]  # fmt: skip
soups = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " "])), max_size=30).map(
    lambda pairs: "".join(map("".join, pairs))
)
cells = st.lists(st.sampled_from([p for p in PIECES if "\n" not in p]), max_size=2).map(" ".join)


@quick
@given(st.sampled_from(METRICS), configs, figures, figures, st.integers(1, 10**6))
def test_a_short_form_gives_back_its_parts(metric, config, before, after, n):
    text = f"{metric}: {config} {before} -> {after} n={n}"
    (claim,) = linked(text, [config], METRICS)
    assert (claim.metric, claim.questions, claim.quotes[0].config) == (metric, n, config)
    assert [q.number.value for q in claim.quotes] == [Fraction(before), Fraction(after)]
    assert [q.number.text for q in claim.quotes] == [before, after]


@quick
@given(st.lists(figures, min_size=12, max_size=12), st.booleans(), st.sampled_from(",;\t|"))
def test_a_table_reads_the_same_either_way_round(tmp_path, values, turned, separator):
    expected = dict(zip([(m, c) for m in METRICS for c in CONFIGS], values, strict=True))
    rows = [["", *CONFIGS], *([m, *(expected[m, c] for c in CONFIGS)] for m in METRICS)]
    rows = zip(*rows, strict=True) if turned else rows
    (tmp_path / "a.csv").write_text("\n".join(map(separator.join, rows)))
    claims = linked(tmp_path / "a.csv", CONFIGS, METRICS)
    assert {(c.metric, c.quotes[0].config): c.quotes[0].number.text for c in claims} == expected


def assert_sound_or_refused(source, text):
    with suppress(InputError):
        for claim in linked(source, CONFIGS, METRICS):
            for quote in claim.quotes:
                assert quote.config in (None, *CONFIGS)
                assert quote.label != ""
                assert quote.number.text.rstrip("% ") in normalize("NFKC", text)


@settings(quick, max_examples=150)
@given(soups | st.text())
def test_any_text_gives_claims_from_it_or_an_input_error(text):
    assert_sound_or_refused(text, text)


@pytest.mark.parametrize("name", ["a.csv", "a.md"])
@quick
@given(rows=st.lists(st.lists(cells | figures, min_size=3, max_size=3), min_size=1, max_size=5))
def test_any_table_gives_claims_from_it_or_an_input_error(tmp_path, name, rows):
    lines = ["|".join(row) for row in rows]
    text = "\n".join([lines[0], "-|-|-", *lines[1:]])
    (tmp_path / name).write_text(text, encoding="utf-8-sig")
    assert_sound_or_refused(tmp_path / name, text)
