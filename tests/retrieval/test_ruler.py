import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score

import ragaskit as rk
from ragaskit.errors import PreflightError
from ragaskit.retrieval import ruler_metrics as metrics


def case(keywords="a", doc="Setup", contexts=("a",), titles=("Setup",), query="q", **more):
    return {
        "query": query,
        "expected_keywords": keywords,
        "expected_doc": doc,
        "retrieved_contexts": list(contexts),
        "retrieved_titles": list(titles),
        **more,
    }


def scores(rows, metric="retrieval_score"):
    return rk.ruler(rows).study.runs[0].scores[metric].tolist()


ENGLISH = [
    case(
        "reset, PIN, hold",
        "setup",
        ["Hold RESET.", "No."],
        ["Setup.md", "x"],
        "1",
        category="how-to",
    ),
    case("E07", "Errors", ["e07: fan"], ["Setup", "Errors"], "2", category="error code"),
    case("dew; point", "Terms", ["Dew."], ["terms"], "3", category="how-to"),
]
CHINESE = [
    case(
        "重置，密码，长按", "安装", ["长按重置键。", "无"], ["安装指南", "x"], "一", category="操作"
    ),
    case("Ｅ07", "故障", ["e07：风扇"], ["安装", "故障"], "二", category="故障码"),
    case("露点、湿度", "术语", ["露点。"], ["术语表"], "三", category="操作"),
]


@pytest.mark.parametrize("rows", [ENGLISH, CHINESE])
def test_scores_match_arithmetic(rows):
    summary = rk.ruler(rows)
    assert scores(rows, "keyword_hit_rate") == pytest.approx([2 / 3, 1, 1 / 2])
    assert scores(rows, "top1_match") == [1, 0, 1]
    level = summary.table.iloc[0]
    assert (level.cases, level.scored, level.top1_matches) == (3, 3, 2)
    assert level.keyword_hit_rate == pytest.approx(13 / 18)
    assert level.retrieval_score == pytest.approx(25 / 36)
    assert summary.by_category["retrieval_score"].tolist() == pytest.approx([19 / 24, 1 / 2])
    assert f"Lowest category: {rows[1]['category']}" in summary.to_dict()["configs"][0]["summary"]


def test_interval_is_the_padded_t():
    rows = [case(query=str(n), contexts=["a" if n % 2 else "b"]) for n in range(20)]
    padded = [0, 1, *[0.5, 1] * 10]
    expected = stats.t.interval(0.95, 21, np.mean(padded), stats.sem(padded))
    assert rk.ruler(rows).table.loc[0, ["low", "high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "typed",
    [["a", "z"], "a,z", "a; z;", "a，z", "a、z", '["a", "z"]', "[a, z]", '"a", "z"', "[“a”，“z”]"],
)
def test_keywords_as_people_type_them(typed):
    assert scores([case(typed)], "keyword_hit_rate") == [0.5]


@pytest.mark.parametrize("ending", ["csv", "json", "xlsx"])
def test_every_file_format_scores_alike(tmp_path, ending):
    table, path = pd.DataFrame(CHINESE), tmp_path / f"cases.{ending}"
    {"csv": table.to_csv, "xlsx": table.to_excel}.get(
        ending, lambda to, index: table.to_json(to, orient="records")
    )(path, index=False)
    assert scores(path) == pytest.approx([5 / 6, 1 / 2, 3 / 4])


def test_corpus_preflight_names_what_is_absent_and_the_best_score():
    corpus = [{"title": "Setup", "content": "Hold reset"}, {"title": "Errors", "content": "PIN"}]
    cases = [
        {"query": "1", "expected_keywords": "hold, pin, resetpin, fuse", "expected_doc": "setup"},
        {"query": "2", "expected_keywords": "RESET", "expected_doc": "Warranty"},
    ]
    summary = rk.ruler(cases, corpus)
    assert summary.attainable.absent_keywords == {"resetpin": ["1"], "fuse": ["1"]}
    assert summary.attainable.absent_documents == {"Warranty": ["2"]}
    assert summary.attainable.best["retrieval_score"] == (0.75 + 0.5) / 2
    assert all(text in str(summary) for text in ("fuse", "Warranty", "0.625"))


def test_a_corpus_without_titles_does_not_condemn_every_document():
    summary = rk.ruler([case()], ["a"])
    assert summary.attainable.absent_documents == {}
    assert "not checked" in str(summary)


def test_every_result_empty_is_called_a_wiring_fault():
    rows = [case(query=str(n), contexts=[], titles=[]) for n in range(3)]
    assert scores(rows) == [0, 0, 0]
    assert "output_retrieval_result" in str(rk.ruler(rows))
    assert "wiring" not in str(rk.ruler([*rows, case()]))


@pytest.mark.parametrize("doc", ["", "  ", "\u3000", None, math.nan, "-", "N/A", '""'])
def test_an_empty_expected_doc_is_refused(doc):
    with pytest.raises(PreflightError, match=r"expected_doc is empty.*question 2\n"):
        rk.ruler([case(), case(doc=doc, query="other")])


@pytest.mark.parametrize("keywords", ["", None, [], [" "], "[]", ",;", "??,??", "\ufffd\ufffda"])
def test_unreadable_keywords_are_refused(keywords):
    with pytest.raises(PreflightError, match=r"expected_keywords is empty.*question 2\n"):
        rk.ruler([case(), case(keywords, query="other")])


def test_a_cut_off_keyword_list_is_refused():
    with pytest.raises(rk.RagaskitError, match="question 1"):
        rk.ruler([case('["a", "b')])


def test_cases_are_not_rounded():
    assert scores([case("a,y,z")]) == [0.5 * (1 / 3) + 0.5]


@pytest.mark.parametrize("keyword", ["factory reset", "factoryreset", "factory\nreset", "出厂设置"])
def test_a_keyword_never_matches_across_chunks(keyword):
    row = case([keyword], contexts=["factory", "reset 出厂", "设置"])
    assert scores([row], "keyword_hit_rate") == [0]


def test_the_number_of_cases_is_not_capped():
    rows = [case(query=str(n), titles=["Setup" if n >= 30 else "x"]) for n in range(75)]
    assert rk.ruler(rows).table.loc[0, ["cases", "top1_matches"]].tolist() == [75, 45]


def test_a_failed_query_is_missing_not_zero():
    summary = rk.ruler([case(error=""), case(query="2", contexts=[], titles=[], error="timeout")])
    assert summary.table.loc[0, ["cases", "scored", "retrieval_score"]].tolist() == [2, 1, 1]
    assert set(summary.study.scores["cause"].dropna()) == {"query_failed: timeout"}


def test_results_without_titles_leave_top1_unmeasured():
    summary = rk.ruler([case(titles=[])])
    assert list(summary.study.metrics) == ["keyword_hit_rate"]
    assert "no titles" in str(summary)


def test_replays_are_averaged_by_case_whatever_their_order():
    first = [case(query="1"), case(query="2")]
    second = [case(query="2", titles=["x"]), case(query="1")]
    level = rk.ruler({"dense": [first, second]}).table.iloc[0]
    assert (level.cases, level.top1_matches, level.retrieval_score) == (2, 1.5, 0.875)


def test_a_repeated_case_counts_once_as_in_the_audit():
    misses = [case(query=query, contexts=["z"], titles=["z"]) for query in "BC"]
    summary = rk.ruler([case()] * 8 + misses)
    level = rk.audit(summary.study).levels.set_index("metric").loc["retrieval_score"]
    row = summary.table.iloc[0]
    assert (row.cases, row.retrieval_score) == (3, pytest.approx(1 / 3))
    assert [row.retrieval_score, row.low, row.high] == level[["mean", "low", "high"]].tolist()


def test_a_table_without_expectations_is_told_what_to_add():
    with pytest.raises(rk.RagaskitError, match="expected_keywords and expected_doc"):
        rk.ruler([{"query": "q"}])


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_rendering_keeps_text_as_text(lang):
    rows = [case("<b>{x}", category="<i>"), case(query="2", error="<u>")]
    summary = rk.ruler({"a": rows, "b": rows}, ["text"], lang=lang)
    assert not any(tag in summary.to_html() for tag in ("<b>{x}", "<i>", "<u>"))
    assert "{x}" in summary.to_markdown()
    assert json.loads(summary.to_json())["configs"][0]["categories"][1]["retrieval_score"] is None


WORDS = st.text("abAB甲乙", min_size=1, max_size=3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(WORDS, min_size=1, max_size=4), st.lists(st.text("abAB甲乙 ", max_size=6), max_size=3)
)
def test_matching_equals_its_definition(keywords, chunks):
    found = [any(word.lower() in chunk.lower() for chunk in chunks) for word in keywords]
    rows = rk.load([case(keywords, contexts=chunks)]).runs[0].rows
    assert metrics.score(rows, "keyword_hit_rate")[0] == pytest.approx(np.mean(found))
    missing = {word for word, hit in zip(keywords, found, strict=True) if not hit}
    assert metrics.absent_from(chunks, keywords) == missing


@settings(derandomize=True, max_examples=25, deadline=None, phases=["generate"])
@given(st.permutations(range(8)), st.sets(st.integers(0, 7), min_size=1), st.integers(1, 8))
def test_rank_metrics_match_scikit_learn(order, wanted, k):
    truth, strength = [[n in wanted for n in range(8)]], [[-order.index(n) for n in range(8)]]
    first = min(order.index(n) for n in wanted)
    only_first = [[n == order[first] for n in range(8)]]
    expected = [float(first < k), label_ranking_average_precision_score(only_first, strength)]
    expected.append(ndcg_score(truth, strength, k=k))
    by_id = {"query": "q", "reference_context_ids": list(wanted), "retrieved_context_ids": order}
    titles = [f"Doc {n}.md" for n in order]
    by_document = case(doc=[f"doc {n}" for n in wanted], titles=titles)
    for row in (by_id, by_document):
        table = rk.ruler([row], k=k).table
        assert table.loc[0, [f"hit@{k}", "mrr", f"ndcg@{k}"]].tolist() == pytest.approx(expected)


def test_a_document_gains_once_however_many_of_its_chunks_return():
    row = case(doc=["Setup", "Care"], titles=["Setup", "Setup", "Setup"])
    assert scores([row], "ndcg@3") == pytest.approx([1 / (1 + 1 / math.log2(3))])
    assert scores([row], "top1_match") == [1]


def test_documents_and_ids_read_alike_from_a_file(tmp_path):
    rows = [
        case(doc=["A", "B"], titles=["x", "B"], query="1"),
        case(doc="[Draft] A", titles=["[draft] a"], query="2"),
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    assert scores(tmp_path / "a.csv", "mrr") == [0.5, 1]
    header = "query,reference_context_ids,retrieved_context_ids"
    (tmp_path / "b.csv").write_text(f'{header}\na,7.0,"[8, 7]"\nb,5; 6,[6]\nc,,[1]\n')
    summary = rk.ruler(tmp_path / "b.csv")
    assert summary.table.loc[0, ["cases", "scored", "mrr"]].tolist() == [3, 2, 0.75]
    assert "By expected chunk ids" in str(summary)


def test_chunk_ids_go_from_the_corpus_through_bm25_to_the_ruler():
    corpus = [{"id": 11, "content": "Hold Reset."}, {"id": 12, "content": "Wipe the lens."}]
    cases = [
        {"query": "lens", "reference_context_ids": ["12"]},
        {"query": "reset", "reference_context_ids": ["99"]},
    ]
    summary = rk.ruler(rk.collect(cases, rk.bm25.Retriever(corpus)), corpus)
    assert summary.cases["hit@3"].tolist() == [1, 0]
    assert summary.attainable.absent_ids == {"99": ["2"]}
    assert "have none" in str(rk.ruler(rk.collect(cases, lambda query: ["Hold Reset."])))


def test_a_category_is_called_behind_only_beyond_chance():
    good = [case(query=f"a{n}", category="how-to") for n in range(20)]
    bad = [case("z", "z", query=f"b{n}", category="codes") for n in range(20)]
    assert "codes" in rk.ruler(good + bad).to_dict()["warnings"][0]
    assert "may be chance" in rk.ruler([good[0], bad[0]]).to_dict()["configs"][0]["summary"]


@pytest.mark.parametrize("by", ["documents", "ids"])
def test_evaluate_takes_the_rank_metrics_by_name(by, tmp_path):
    def measured(found, *more):
        row = {"query": "q", "response": "a", "reference": "a", "retrieved_contexts": ["a", "b"]}
        if by == "ids":
            row |= {"reference_context_ids": ["x"], "retrieved_context_ids": found}
        else:
            row |= {"expected_doc": "x", "retrieved_titles": found}
        names = ["hit@1", "mrr", "ndcg@2"]
        options = {"store": tmp_path / "runs.db", "progress": False}
        study = rk.evaluate([row], metrics=[*names, *more], **options)
        return study.runs[-1].scores.loc[0, names].tolist()

    def length(response):
        return len(response)

    for more in ([], [length]):
        assert measured(["y", "x"], *more) == pytest.approx([0, 0.5, 1 / math.log2(3)])
        assert measured(["x", "y"], *more) == [1, 1, 1]


def test_evaluate_refuses_a_rank_metric_with_nothing_to_rank():
    row = {"query": "q", "expected_doc": "x", "retrieved_contexts": ["a"]}
    with pytest.raises(PreflightError, match="retrieved_titles"):
        rk.evaluate([row], metrics="mrr")
