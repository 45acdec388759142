"""A small result table, and ways to save and compare it."""

import json

import numpy as np
import pandas as pd

import ragaskit as rk

ROWS = [
    {
        "user_input": "Who may sign a lease?",
        "retrieved_contexts": ["The owner's agent may sign.", 'A "lease" is\nwritten; always.'],
        "response": "The owner, or an agent.",
        "reference": "The owner or the owner's agent.",
        "faithfulness": 1.0,
        "context_recall": 0.5,
    },
    {
        "user_input": "When is the rent due?",
        "retrieved_contexts": ["Rent is due monthly, at the café."],
        "response": "Monthly.",
        "reference": "On the first day of the month.",
        "faithfulness": 0.25,
        "context_recall": None,
    },
    {
        "user_input": "What ends a lease?",
        "retrieved_contexts": [],
        "response": "I do not know.",
        "reference": "Notice, or the end of the term.",
        "faithfulness": 0.0,
        "context_recall": 1.0,
    },
]
SCORES = {"faithfulness": [1.0, 0.25, 0.0], "context_recall": [0.5, None, 1.0]}


def frame():
    return pd.DataFrame(ROWS)


def write(folder, content, name="results.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content)
    path.write_bytes(text.encode(encoding))
    return path


def only_run(source, columns=None):
    (run,) = rk.load(source, columns).runs
    return run


def scores(run):
    return {
        metric: [None if np.isnan(score) else round(score, 9) for score in column]
        for metric, column in run.scores.items()
    }


def layout(study):
    return [(run.config, run.replay, len(run)) for run in study.runs]


def claims(study):
    return [(c.config, c.metric, c.value) for c in study.claims]


def assert_is_the_table(source):
    run = only_run(source)
    assert scores(run) == SCORES
    assert run.rows["question_id"].tolist() == ["1", "2", "3"]
    assert run.rows["retrieved_contexts"].tolist() == [row["retrieved_contexts"] for row in ROWS]
    assert run.fingerprints == only_run(ROWS).fingerprints
