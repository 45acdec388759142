"""Small constructed repositories."""

import json
import subprocess

import numpy as np
import pandas as pd

from tests.readers.helpers import write

METRICS = ["faithfulness", "answer_relevancy", "context_recall"]


def rows(seed, count=12, topic="item"):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user_input": [f"What is {topic} {at}?" for at in range(count)],
            "faithfulness": rng.integers(0, 8, count) / 7,
            "answer_relevancy": rng.uniform(0.5, 1, count),
            "context_recall": rng.integers(0, 4, count) / 3,
        }
    )


def save(folder, name, table):
    return write(folder, table.to_csv(index=False), name)


def means_table(**runs):
    lines = [f"| System | {' | '.join(METRICS)} |", "|---|---|---|---|"]
    for name, table in runs.items():
        lines.append(f"| {name} | {' | '.join(f'{m:.3f}' for m in table[METRICS].mean())} |")
    return "\n".join(["## Results", "", *lines, ""])


def shown(table, code="result.to_pandas()"):
    return output(
        code, {"output_type": "execute_result", "data": {"text/html": table._repr_html_()}}
    )


def printed(text, code="print(result)"):
    return output(code, {"output_type": "stream", "name": "stdout", "text": text.splitlines(True)})


def output(code, *outputs):
    return {"cell_type": "code", "source": code, "outputs": list(outputs)}


def notebook(folder, name, *cells):
    return write(folder, json.dumps({"nbformat": 4, "cells": cells}), name)


def git(folder, *arguments, given=None):
    author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    command = ["git", "-C", str(folder), *author, *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True, input=given)
    return done.stdout.strip()


def commit(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")
    return git(folder, "rev-parse", "HEAD")


def reasons(report):
    return dict(zip(report.passed_over["file"], report.passed_over["code"], strict=True))
