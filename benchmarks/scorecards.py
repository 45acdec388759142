"""Time the retrieval ruler and the scorecards on constructed data of growing size.

    python benchmarks/scorecards.py

Each is CPU time from a CSV file to the printed report. It exits 1 on a missed target: 10,000 cases
in 3 seconds, 100,000 chunks in 30, and at most 1.5 times the cost per row at ten times the rows.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ragaskit as rk

SYLLABLES = {
    "en": [consonant + vowel for consonant in "bcdfgklmnprstv" for vowel in "aeiou"],
    "zh": [chr(0x4E00 + 7 * n) for n in range(2000)],
}
GROWTH = 1.5


def make_chunks(n, lang, random):
    """Distinct chunks of about 500 characters, with word frequencies as in real text."""
    space, stop = (" ", ". ") if lang == "en" else ("", "，")
    parts = random.choice(SYLLABLES[lang], (30_000, 3 if lang == "en" else 2))
    vocabulary = np.array(list(map("".join, parts)), dtype=object)
    shape = (n, 6, 12 if lang == "en" else 40)
    texts = [
        stop.join(space.join(words).capitalize() for words in vocabulary[chunk]) + "."
        for chunk in random.zipf(1.2, shape) % len(vocabulary)
    ]
    at = np.arange(n)
    titles = [f"Manual {number:05}" for number in at // 50]
    return pd.DataFrame({"title": titles, "section": at % 7, "page": at % 50, "content": texts})


def make_cases(n, chunks, random):
    """Each case has three results, two keywords from the corpus and one from nowhere."""
    texts, titles = chunks["content"].tolist(), chunks["title"].tolist()
    return pd.DataFrame(
        {
            "query": f"{texts[found[0]][:30]} {number}?",
            "expected_keywords": json.dumps(
                [*(texts[at][40:46] for at in found[2:]), f"x{number}"]
            ),
            "expected_doc": titles[found[number % 2]],
            "category": f"kind {number % 3}",
            "retrieved_contexts": json.dumps([texts[at] for at in found[:3]], ensure_ascii=False),
            "retrieved_titles": json.dumps([titles[at] for at in found[:3]]),
            "answer": texts[found[0]][:250],
            "latency": number % 70 / 10,
        }
        for number, found in enumerate(random.integers(len(texts), size=(n, 4)))
    )


def seconds(work, *paths):
    started = time.process_time()
    str(work(*paths))
    return time.process_time() - started


def files(folder, n, lang):
    random = np.random.default_rng(n)
    chunks = make_chunks(n, lang, random)
    paths = folder / f"cases-{n}.csv", folder / f"chunks-{n}.csv"
    make_cases(n // 10, chunks, random).to_csv(paths[0], index=False)
    chunks.to_csv(paths[1], index=False)
    return paths


# Each job, given the cases and the chunks, and its limit in seconds at the larger size.
JOBS = {
    "ruler": (lambda cases, chunks: rk.ruler(cases), 3),
    "ruler with corpus": (rk.ruler, None),
    "knowledge base": (lambda cases, chunks: rk.scorecards.knowledge_base(chunks), 30),
    "assistant": (lambda cases, chunks: rk.scorecards.assistant(cases), None),
}


def main():
    missed = False
    print("CPU seconds for 1,000 cases and 10,000 chunks, then for 10,000 and 100,000")
    for lang in SYLLABLES:
        with tempfile.TemporaryDirectory() as folder:
            warm_up, *sizes = (files(Path(folder), n, lang) for n in (100, 10_000, 100_000))
            for name, (work, limit) in JOBS.items():
                _, small, large = (seconds(work, *paths) for paths in (warm_up, *sizes))
                met = limit is None or (large < limit and large < 10 * GROWTH * small)
                target = f"under {limit} s: {'met' if met else 'MISSED'}" if limit else ""
                print(
                    f"{lang} {name:18} {small:6.2f} {large:6.2f}  ×{large / small:4.1f}  {target}"
                )
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
