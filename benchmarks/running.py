"""Time `ragaskit.evaluate` beside RAGAS's fastest way, with the same judge and concurrency.

    python -m benchmarks.running                        four configurations of 40 questions
    python -m benchmarks.running --configs 1 --rows 80  nothing to share
    python -m benchmarks.running --memory --configs 1 --rows 10000

The constructed study is what tuning a retriever produces: each configuration keeps three of the
first one's five chunks, in another order, and half of its answers. The judge is the tests' mock,
which takes 200 ms for a chat request and 50 ms for embeddings. RAGAS runs its four classic metrics,
in their current form, under `asyncio.gather`. Imports are not timed. `--memory` runs ragaskit
alone, against a judge that answers at once, and reports the process's peak memory.
"""

import argparse
import asyncio
import inspect
import json
import os
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import ragaskit as rk
from tests.mock_judge import MockJudge

WORKERS = 16
METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]


def make_row(number, dice):
    def sentence():
        return " ".join(f"w{dice.randrange(10**5):05}" for _ in range(13)).capitalize() + "."

    chunks = [[sentence() for _ in range(5)] for _ in range(5)]

    def text(grounded):
        return " ".join(
            dice.choice(dice.choice(chunks)) if dice.random() < grounded else sentence()
            for _ in range(3)
        )

    response = text(0.8)
    return {
        "user_input": f"Question {number}: what about {response[:34]}?",
        "response": response,
        "reference": text(0.6),
        "retrieved_contexts": [" ".join(chunk) for chunk in chunks],
    }


def make_study(rows, configs, seed):
    dice = random.Random(seed)
    study = {"c0": [make_row(number, dice) for number in range(rows)]}
    for config in range(1, configs):
        study[f"c{config}"] = variants = []
        for number, row in enumerate(study["c0"]):
            other = make_row(number, dice)
            contexts = row["retrieved_contexts"][:3] + other["retrieved_contexts"][3:]
            dice.shuffle(contexts)
            response = (row if (number + config) % 2 else other)["response"]
            variants.append(row | {"retrieved_contexts": contexts, "response": response})
    return study


def with_ragaskit(url, study):
    judge = rk.Judge("mock", url, "mock", workers=WORKERS)
    with tempfile.TemporaryDirectory() as folder:
        runs = rk.evaluate(study, judge, METRICS, store=Path(folder, "s.db"), progress=False).runs
    return np.concatenate([run.scores.to_numpy().ravel() for run in runs])


def with_ragas(url, study):
    os.environ["RAGAS_DO_NOT_TRACK"] = "true"
    return asyncio.run(gathered(url, [row for rows in study.values() for row in rows]))


async def gathered(url, rows):
    from openai import AsyncOpenAI
    from ragas.embeddings import OpenAIEmbeddings
    from ragas.llms import llm_factory
    from ragas.metrics import collections as ragas

    workers = asyncio.Semaphore(WORKERS)

    async def score(metric, reads, row):
        async with workers:
            return (await metric.ascore(**{name: row[name] for name in reads})).value

    async with AsyncOpenAI(base_url=url, api_key="mock") as client:
        llm = llm_factory("mock", client=client)
        metrics = [
            ragas.Faithfulness(llm),
            ragas.AnswerRelevancy(llm, OpenAIEmbeddings(client)),
            ragas.ContextPrecision(llm),
            ragas.ContextRecall(llm),
        ]
        readers = [(metric, inspect.signature(metric.ascore).parameters) for metric in metrics]
        return await asyncio.gather(*(score(*reader, row) for row in rows for reader in readers))


def timed(way, mock, study, **latency):
    mock.reset()
    way(mock.url, make_study(1, 1, seed=-1))
    mock.reset(**latency)
    start = time.perf_counter()
    scores = way(mock.url, study)
    seconds, stats = time.perf_counter() - start, mock.stats()
    shown = ("chat", "embeddings", "prompt_tokens", "mean_in_flight", "peak_in_flight")
    return scores, {"seconds": round(seconds, 2), **{name: stats[name] for name in shown}}


def speed(mock, study):
    latency = {"latency_ms": 200, "embed_latency_ms": 50}
    scores, ours = timed(with_ragaskit, mock, study, **latency)
    expected, theirs = timed(with_ragas, mock, study, **latency)
    return {
        "ragaskit": ours,
        "ragas": theirs,
        "largest_difference": float(np.abs(scores - expected).max()),
        "speedup": round(theirs["seconds"] / ours["seconds"], 2),
    }


def memory(mock, study):
    scores, figures = timed(with_ragaskit, mock, study)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit
    return figures | {"scored": int(np.isfinite(scores).sum()), "peak_mb": peak}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--configs", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--memory", action="store_true")
    args = parser.parse_args()
    study = make_study(args.rows, args.configs, args.seed)
    with MockJudge() as mock:
        print(json.dumps((memory if args.memory else speed)(mock, study)))


if __name__ == "__main__":
    main()
