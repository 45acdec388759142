"""Write the constructed repository that `ragaskit scan` is shown on. Its scores are drawn."""

from pathlib import Path

import nbformat
import numpy as np
import pandas as pd

THINGS = ["kettle", "toaster", "blender", "heater", "fan", "lamp"]
ASKED = [
    "How do I clean the {}?",
    "How long is the warranty on the {}?",
    "Why does the {} switch itself off?",
    "How much power does the {} use?",
    "Where do I buy parts for the {}?",
]
README = """\
# Appliance helpdesk

A constructed project: no retriever, model or judge produced its scores.

## Results

We scored each retriever with RAGAS on 30 questions.

| Retriever | Faithfulness | Context recall |
|---|---|---|
| Dense | {dense[faithfulness]:.3f} | {dense[context_recall]:.3f} |
| Hybrid | **{hybrid[faithfulness]:.3f}** | **0.850** |

A graph retriever that we tried in the spring reached a context precision of 0.64.
"""


def run(rng: np.random.Generator, count: int, recall: float) -> pd.DataFrame:
    questions = [asked.format(thing) for asked in ASKED for thing in THINGS][:count]
    statements, facts = rng.integers(2, 7, count), rng.integers(1, 5, count)
    scores = {
        "faithfulness": rng.binomial(statements, 0.8) / statements,
        "context_recall": rng.binomial(facts, recall) / facts,
    }
    return pd.DataFrame({"user_input": questions, **scores})


def notebook(rows: pd.DataFrame) -> nbformat.NotebookNode:
    def cell(number: int, code: str, shown: dict[str, str]) -> nbformat.NotebookNode:
        output = nbformat.v4.new_output("execute_result", shown, execution_count=number)
        return nbformat.v4.new_code_cell(code, id=f"c{number}", outputs=[output])

    means = ", ".join(f"{name!r}: {rows[name].mean():.4f}" for name in rows.columns[1:])
    cells = [
        nbformat.v4.new_markdown_cell("# Pilot\n\nConstructed. Its rows are in no file.", id="c0"),
        cell(1, "result", {"text/plain": f"{{{means}}}"}),
        cell(2, "result.to_pandas()", {"text/html": rows.to_html()}),
    ]
    return nbformat.v4.new_notebook(cells=cells)


def main(folder: Path) -> None:
    rng = np.random.default_rng(3)
    dense, hybrid, pilot = run(rng, 30, 0.7), run(rng, 30, 0.75), run(rng, 8, 0.6)
    hybrid.loc[[4, 17, 22], "faithfulness"] = np.nan
    for name in ("results", "notebooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    dense.to_csv(folder / "results" / "dense.csv", index=False)
    hybrid.to_csv(folder / "results" / "hybrid.csv", index=False)
    hybrid.to_json(folder / "results" / "hybrid.json", orient="records", indent=1)
    nbformat.write(notebook(pilot), folder / "notebooks" / "pilot.ipynb")
    means = {"dense": dense.mean(numeric_only=True), "hybrid": hybrid.mean(numeric_only=True)}
    (folder / "README.md").write_text(README.format(**means), encoding="utf-8")


if __name__ == "__main__":
    main(Path(__file__).parent / "repository")
