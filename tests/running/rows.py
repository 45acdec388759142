"""Constructed rows for the mock judge, whose verdicts on them follow from word overlap."""

import random

import numpy as np


def varied(count, seed=0, contexts=3):
    """Rows whose answers and references are partly in the contexts and partly in each other."""
    dice = random.Random(seed)

    def sentence():
        return " ".join(f"w{dice.randrange(10**5)}" for _ in range(6)).capitalize() + "."

    rows = []
    for number in range(1, count + 1):
        chunks = [[sentence(), sentence()] for _ in range(contexts)]
        pool = [*(text for chunk in chunks for text in chunk), sentence(), sentence(), sentence()]
        reference = dice.sample(pool, 3)
        response = " ".join(dict.fromkeys([dice.choice(reference), *dice.sample(pool, 2)]))
        rows.append(
            {
                "user_input": f"Question {number}: what about {response[:20]}?",
                "reference": " ".join(reference),
                "response": response,
                "retrieved_contexts": [" ".join(chunk) for chunk in chunks],
            }
        )
    return rows


def binary(count, recalled):
    """One-sentence references, of which the first `recalled` are in the contexts."""
    return [
        {
            "user_input": f"Question {n}?",
            "reference": f"Clause c{n} binds party p{n}.",
            "response": f"Clause c{n} binds party p{n}.",
            "retrieved_contexts": [f"Clause c{n} binds party p{n}." if n <= recalled else "Other."],
        }
        for n in range(1, count + 1)
    ]


def scores(study):
    return np.array(study.scores["score"])


def codes(study):
    return [cause.partition(":")[0] for cause in study.scores["cause"].dropna()]


def notes(study):
    return [note.key.rpartition(".")[2] for note in study.notes]
