"""Claims that are given directly: short forms, sentences and printed dicts."""

import pytest

from ragaskit.errors import InputError
from tests.claims.helpers import linked, short

CONFIGS = ["dense", "hybrid", "hybrid_rerank"]
METRICS = ["faithfulness", "context_recall", "hit_rate@5"]
FORM = r"METRIC: \[CONFIG\] VALUE \[-> \[CONFIG\] VALUE\] \[n=N\]"


def stated(text, configs=CONFIGS):
    """Each claim in the short form, with the author's labels."""
    return list(map(short, linked(text, configs, METRICS if configs else [])))


@pytest.mark.parametrize("configs", [CONFIGS, []])
@pytest.mark.parametrize(
    "text",
    [
        "context_recall: 0.400",
        "context_recall: 1",
        "context_recall: hybrid 0,9500 n=20",
        "context_recall: hybrid 0.35 -> hybrid_rerank 0.40 n=23",
        "faithfulness: Hybrid + Rerank 80.2%",
        "faithfulness: eval_baseline.cad257f 0.9071428571428571",
        "faithfulness: results_20260119_205101 0.7333",
        "faithfulness: gpt-4.1 0.7 -> k=10 0.8",
        "faithfulness: A 0.7 -> B 0.8",
        "faithfulness: results 0.7",
        "faithfulness: run 2 0.7",
        "faithfulness: threshold_0.5 0.7 -> max_tokens_512 0.8",
        "faithfulness: chunk_size=512/top_k=5 0.7",
        "faithfulness: top_k=5 0.7 -> top_k=10 0.8 n=20",
        "faithfulness: c0 0.7 -> v1.2 0.8",
        "faithfulness: llama-3.1-8b 0.7 -> gpt-4o 0.8",
        "faithfulness: 混合检索 0.7",
        "hit_rate@5: dense 0.9",
        "helpfulness: dense 4.2",
        "rubrics_score: 4",
    ],
)
def test_a_short_form_is_read_as_written(text, configs):
    assert stated(text, configs) == [text]


def test_a_claim_keeps_its_text_and_precision():
    text = " Context Recall：ｈｙｂｒｉｄ ０．３５→０．４００ N = 23"
    (claim,) = linked(text, CONFIGS, METRICS)
    assert (claim.text, claim.source, claim.questions) == (text.strip(), None, 23)
    assert [(q.label, q.config) for q in claim.quotes] == [("hybrid", "hybrid"), ("after", None)]
    assert [1 / q.number.unit for q in claim.quotes] == [100, 1000]


F, R = "faithfulness: ", "context_recall: "
RISE = F + "before 0.71 -> after 0.78"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("faithfulness: 0.71 -> 0.78", [RISE]),
        ("faithfulness: rose from 0.71 to 0.78", [RISE]),
        ("Faithfulness rose from 0.71 to 0.78.", [RISE]),
        ("Faithfulness went up by 7% from 0.71 to 0.78 (same judge).", [RISE]),
        ("Faithfulness rose to 0.78 from 0.71.", [RISE]),
        ("Faithfulness is now 0.78, up from 0.71.", [RISE]),
        ("Faithfulness: 0.78 (up from 0.71)", [RISE]),
        ("Better prompts lift faithfulness from 0.71 to 0.78.", [RISE]),
        ("忠实度从０．７１提升到了０．７８。", [RISE]),
        ("重排把 faithfulness 从 0.71 推到 0.78", [RISE]),
        ("忠实度从上周的 0.75 提升到本周的 0.78", [F + "上周 0.75 -> 本周 0.78"]),
        ("faithfulness 由 0.71 变为 0.78", [RISE]),
        (
            "Faithfulness rose from 0.71 (Dense) to 0.78 (Hybrid).",
            [F + "Dense 0.71 -> Hybrid 0.78"],
        ),
        (
            "Faithfulness rose from Dense's 0.71 to Hybrid's 0.78.",
            [F + "Dense 0.71 -> Hybrid 0.78"],
        ),
        ("Compared with Dense, Hybrid raises faithfulness from 0.71 to 0.78.", [RISE]),
        ("从 Dense 换成 Hybrid 后，忠实度从 0.71 升到 0.78", [RISE]),
        ("Faithfulness is 0.85 on 20 of 23 questions.", [F + "0.85 n=20"]),
        (
            'Context recall rose from 0.35 with "Hybrid" to 0.40 with "Hybrid + Rerank" '
            "on 23 questions.",
            [R + "Hybrid 0.35 -> Hybrid + Rerank 0.40 n=23"],
        ),
        (
            "Faithfulness rose from 0.71 to 0.78 and context recall from 35% to 40%.",
            [RISE, R + "before 35% -> after 40%"],
        ),
        (
            "context_recall: 0.300, 0.350 and 0.400 on 23 questions",
            [R + "0.300 n=23", R + "0.350 n=23", R + "0.400 n=23"],
        ),
        ("context_recall is 0.300 and 0.350 (n=23)", [R + "0.300 n=23", R + "0.350 n=23"]),
        ("在 23 道题上，上下文召回率为 0.35。", [R + "0.35 n=23"]),
        ("Our chatbot reached a faithfulness score of 85% on 1,200 questions.", [F + "85% n=1200"]),
        ("With RAGAS 0.4.3, the mean faithfulness was 0.584 ±0.274.", [F + "0.584"]),
        ("Faithfulness (忠实度): 0.85, above the 0.8 threshold", [F + "0.85"]),
        ("Faithfulness is 0.85, 12% higher than last year.", [F + "0.85"]),
        ("Faithfulness was 0.85 and 0.9 MRR came with it.", [F + "0.85"]),
        ("Faith. 0.85, Ctx Recall 0.70", [F + "0.85", R + "0.70"]),
        ("命中率 90%｜忠实度 0.85｜上下文召回率 0.70", [F + "0.85", R + "0.70"]),
        ("Ans. Rel. = 0.91", ["answer_relevancy: 0.91"]),
        ("Hit rate@5 reached 0.90.", ["hit_rate@5: 0.90"]),
        ("Faithfullness: 0.85", [F + "0.85"]),
        ("recall: 0.85", [R + "0.85"]),
        ("Hybrid: faithfulness 0.85, context recall 0.70", [F + "Hybrid 0.85", R + "Hybrid 0.70"]),
        ("Hybrid 的忠实度为 0.85，上下文召回率为 0.70。", [F + "Hybrid 0.85", R + "Hybrid 0.70"]),
        ("The faithfulness of Variant A is 0.85.", [F + "Variant A 0.85"]),
        ("The old retriever had a faithfulness of 0.6.", [F + "old retriever 0.6"]),
        ("Faithfulness is 0.6 without reranking.", [F + "without reranking 0.6"]),
        ("Faithfulness is 0.6 on HotpotQA.", [F + "HotpotQA 0.6"]),
        ("Faithfulness is 0.6 with hybrid and rerank.", [F + "hybrid and rerank 0.6"]),
        ("Faithfulness: Dense 0.71, Hybrid 0.78", [F + "Dense 0.71", F + "Hybrid 0.78"]),
        ("Faithfulness is 0.78 (Hybrid) vs. 0.71 (Dense).", [F + "Hybrid 0.78", F + "Dense 0.71"]),
        ("Hybrid has a faithfulness of 0.78 vs 0.71.", [F + "Hybrid 0.78"]),
        (
            "Faithfulness is 0.71 for Dense and 0.78 for Hybrid.",
            [F + "Dense 0.71", F + "Hybrid 0.78"],
        ),
        (
            "Dense has faithfulness 0.71; with Hybrid, faithfulness is 0.78.",
            [F + "Dense 0.71", F + "Hybrid 0.78"],
        ),
        (
            "Faithfulness is 0.8 and context recall 0.7 with Hybrid.",
            [F + "Hybrid 0.8", R + "Hybrid 0.7"],
        ),
        ("Faithfulness and context recall were 0.8 and 0.7.", [F + "0.8", R + "0.7"]),
        ("忠实度和上下文召回率分别为 0.8 和 0.7", [F + "0.8", R + "0.7"]),
        (
            "Hybrid reaches 0.85 faithfulness and 91% context recall.",
            [F + "Hybrid 0.85", R + "Hybrid 91%"],
        ),
        (
            "Faithfulness is 0.9, and on legal questions context recall is 0.5.",
            [F + "0.9"],
        ),
        (
            "{'faithfulness': 0.8500, 'mrr': 0.5, 'toxicity': nan, 'context_recall': 1.0000}",
            [F + "0.8500", R + "1.0000"],
        ),
        ("{'faithfulness': np.float64(0.85), 'context_recall': 0.7}", [F + "0.85", R + "0.7"]),
        (
            "{'faithfulness': 0.85, 'factual_correctness(mode=f1)': 0.6100}",
            [F + "0.85", "factual_correctness: 0.6100"],
        ),
        (
            "{'dense': {'faithfulness': 0.71}, 'hybrid': {'faithfulness': 0.78}}",
            [F + "dense 0.71", F + "hybrid 0.78"],
        ),
        ("faithfulness: dense 0.71\ncontext_recall: hybrid 1", [F + "dense 0.71", R + "hybrid 1"]),
    ],
)
def test_sentences(text, expected):
    assert stated(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "faithfulness",
        "faithfulness:",
        "faithfulness: high",
        "0.40",
        ": 0.40",
        "hybrid: 0.40",
        "faithfulness: hybrid 0.35 ->",
        "faithfulness: 0.3 -> 0.4 -> 0.5",
        "faithfulness: 0.4 0.5",
        "faithfulness: dense 0.4 hybrid 0.5",
        "30% of the questions have a faithfulness of 1.0.",
        "Only 7 of 20 questions reach a context recall of 1.0.",
        "30% 的问题忠实度为 1.0",
        "faithfulness: 0.4 n=0",
        "faithfulness: 0.4 n=many",
        "faithfulness: 0.4 n=2.5",
        "faithfulness: -0.4",
        "faithfulness: 0.4.3",
        "faithfulness: 4e-1",
        "faithfulness: >= 0.8",
        "faithfulness: about 0.8",
        "faithfulness: about 0.8",
        "faithfulness: 0.8+",
        "faithfulness: 0.7-0.9",
        "faithfulness: target 0.8",
        "temperature: 0.1",
        "faithfulness_threshold: 0.8",
        "min_faithfulness = 0.8",
        "citation_faithfulness = 0.8",
        "Faithfulness lies between 0.0 and 1.0.",
        "Faithfulness ranges from 0.2 to 0.9.",
        "Faithfulness goes from 0.0 to 1.0.",
        "A faithfulness of 1.0 means that nothing was made up.",
        "We aim for a faithfulness of 0.9.",
        "Faithfulness should be 0.9.",
        "Faithfulness of 0.8 or higher is fine.",
        "If faithfulness falls from 0.9 to 0.8, the build stops.",
        "Did faithfulness rise from 0.7 to 0.8?",
        "Faithfulness did not rise from 0.7 to 0.8.",
        "Faithfulness rose by 0.05.",
        "Faithfulness rose 5%.",
        "Hybrid improves faithfulness over Dense (0.78 vs 0.71).",
        "Faithfulness (+0.05)",
        "We saw a 12% faithfulness gain.",
        "The gain in faithfulness was 0.05.",
        "Reranking gives over 90% faithfulness.",
        "Faithfulness held while latency fell from 0.9 to 0.7.",
        "Faithfulness uses temperature 0.1.",
        "Faithfulness was added in 0.1.",
        "Faithfulness in RAGAS 0.2 is strict.",
        "Faithfulness and context recall were 0.8.",
        "Question 7 has a faithfulness of 0.5.",
        "Faithfulness is 0.5 on multi-hop questions.",
        "忠实度的目标是 0.9",
        "忠实度达到 0.9 以上",
        "忠实度在 0.7 到 0.9 之间",
        "忠实度提升了 0.05",
        "换了切分方法，提升 Context Recall 6%。",
        "如果忠实度为 0.5，说明模型在编造",
    ],
)
def test_what_is_not_a_claim_is_refused_with_the_form(text):
    with pytest.raises(InputError, match=FORM):
        linked(text, CONFIGS, METRICS)


@pytest.mark.parametrize(
    "text",
    ["faithfulness: 85", "faithfulness: 0.9 -> 120%", "Faithfulness rose from 0.7 to 1.4."],
)
def test_a_value_out_of_range_is_refused(text):
    with pytest.raises(InputError, match=f"between 0 and 1.*{FORM}"):
        linked(text, CONFIGS, METRICS)


def test_a_number_is_refused_because_it_has_lost_its_zeros():
    with pytest.raises(InputError, match="text or a path, not float"):
        linked([0.40], CONFIGS, METRICS)


def tied(written, configs, labels=None):
    table = "| Setup | Faithfulness |\n|-|-|\n" + "".join(f"| {x} | 0.5 |\n" for x in written)
    claims = linked(table, configs, METRICS, labels)
    assert [claim.quotes[0].label for claim in claims] == written
    return [claim.quotes[0].config for claim in claims]


@pytest.mark.parametrize(
    ("written", "configs", "expected"),
    [
        (["HYBRID", "Hybrid + Rerank"], CONFIGS, ["hybrid", "hybrid_rerank"]),
        (["Hybrid + Rerank"], ["hybrid"], [None]),
        (["Hybrid"], ["dense", "hybrid_rerank"], [None]),
        (["Dense"], ["dense_30q"], [None]),
        (["baseline"], ["eval_baseline", "eval_proposed"], ["eval_baseline"]),
        (["Similarity Run"], ["similarity_run_data", "hybrid_run_data"], ["similarity_run_data"]),
        (["BM25"], ["legal_bm25", "legal_dense"], ["legal_bm25"]),
        (["混合检索"], ["混合", "稠密"], ["混合"]),
        (["Dense"], ["dense_run", "dense_eval"], [None]),
        (["Hybrid search", "Hybrid retrieval"], CONFIGS, [None, None]),
        (["Hybrid search", "Hybrid"], CONFIGS, [None, "hybrid"]),
        (["Hybrid − Rerank", "Hybrid - Rerank"], CONFIGS, [None, None]),
        (["Dense++"], CONFIGS, [None]),
        (["k=1.5", "k=15"], ["k15", "k5"], [None, "k15"]),
        (["GPT-4.1"], ["gpt_4_1", "gpt_41"], ["gpt_4_1"]),
        (["Dense"], [], [None]),
    ],
)
def test_labels_are_tied_only_when_certain(written, configs, expected):
    assert tied(written, configs) == expected


def test_the_users_mapping_comes_first():
    labels = {"best one": "hybrid", "Dense": "hybrid_rerank"}
    found = tied(["Best One", "Hybrid search", "Dense"], CONFIGS, labels)
    assert found == ["hybrid", None, "hybrid_rerank"]


def test_a_mapping_to_no_configuration_lists_the_real_ones():
    with pytest.raises(InputError, match=r"'dense', 'hybrid', 'hybrid_rerank', not 'hybird'"):
        linked("faithfulness: 0.5", CONFIGS, METRICS, {"Ours": "hybird"})


def test_only_an_unlabelled_level_goes_to_the_only_configuration():
    texts = ["faithfulness: 0.5", "faithfulness: dense 0.5", "faithfulness: 0.5 -> 0.6"]

    def configs(names):
        return [q.config for c in linked(texts, names, METRICS) for q in c.quotes]

    assert configs(["mine"]) == ["mine", None, None, None]
    assert configs(CONFIGS) == [None, "dense", None, None]


def test_a_claim_that_starts_with_a_tilde_is_not_a_path():
    assert stated("~~faithfulness 0.9~~ Faithfulness is 0.80.") == [F + "0.80"]
