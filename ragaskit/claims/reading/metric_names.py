"""Where a text names a metric, however it is spelt or shortened."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ragaskit import catalogue
from ragaskit.text import plain_name

_SHORT = {
    "faithfulness": ("faith",),
    "context": ("ctx", "cont"),
    "answer": ("ans",),
    "response": ("resp",),
    "relevancy": ("rel", "relev"),
    "precision": ("prec",),
    "recall": ("rec",),
    "correctness": ("corr", "correct"),
    "similarity": ("sim",),
}
# Names that authors use in print, though no program writes them as a column.
_IN_PRINT = {
    "faithfulness": ("回答忠实度", "答案忠实度", "fidelidad", "fidelidade"),
    "answer_relevancy": ("relevancia de la respuesta", "relevância da resposta"),
    "context_precision": (
        "llm_context_precision",
        "上下文查准率",
        "precisión del contexto",
        "precisão do contexto",
    ),
    "context_recall": ("上下文查全率", "cobertura del contexto", "cobertura do contexto"),
    "factual_correctness": ("corrección factual",),
}
_HALF_NAMES = {
    "relevance": "relevancy",
    "召回率": "recall",
    "精确率": "precision",
    "相关性": "relevancy",
}
_TOKEN = re.compile(r"[一-鿿]|[^\W_一-鿿]+")
_JOINT = re.compile(r"[ _.\-(=@/]{0,2}")
_ENDING = re.compile(r"[ _]?(?:(?:scores?|metric)\b|得分|分数|指标)", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    metric: str
    start: int
    end: int


class MetricNames:
    """The catalogue's metrics and the study's own."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self._study = list(metrics)
        self._spellings = {
            plain_name("".join(words)): metric.name
            for metric in catalogue.METRICS.values()
            for alias in (metric.name, *metric.aliases, *_IN_PRINT.get(metric.name, ()))
            for words in itertools.product(*((w, *_SHORT.get(w, ())) for w in alias.split("_")))
        }
        # `Ctx Rel.` could be context_relevance as well.
        for word in itertools.product(("context", *_SHORT["context"]), _SHORT["relevancy"]):
            del self._spellings["".join(word)]
        self._spellings |= catalogue.ALIASES | {plain_name(name): name for name in metrics}
        self._beginnings = {name[:n] for name in self._spellings for n in range(1, len(name) + 1)}

    def mentions(self, text: str) -> Iterator[Mention]:
        """Each metric in the text, taking the longest name that fits."""
        tokens, done = list(_TOKEN.finditer(text)), 0
        for at, token in enumerate(tokens):
            if token.start() >= done and (found := self._longest(text, tokens, at)):
                done = found.end
                yield found

    def _longest(self, text: str, tokens: list[re.Match[str]], first: int) -> Mention | None:
        start = end = tokens[first].start()
        spelt, found = "", None
        for at in range(first, len(tokens)):
            spelt += tokens[at][0].casefold()
            if spelt not in self._beginnings or not _JOINT.fullmatch(text, end, tokens[at].start()):
                break
            end = tokens[at].end()
            if spelt in self._spellings:
                ending = _ENDING.match(text, end)
                bracket = "(" in text[start:end] and text[end : end + 1] == ")"
                found = Mention(
                    self._spellings[spelt], start, ending.end() if ending else end + bracket
                )
        return found

    def named(self, name: str) -> str | None:
        """The metric that this is the name of and nothing more, allowing for a slip of typing."""
        if spelt := self._spellings.get(plain_name(name)):
            return spelt
        return catalogue.canonical(name) if len(name) < 80 else None

    def half_named(self, name: str) -> str | None:
        """The study's only metric that a word such as `Recall` can stand for."""
        word = _HALF_NAMES.get(plain_name(name), plain_name(name))
        word = next((full for full, short in _SHORT.items() if word in short), word)
        fitting = [metric for metric in self._study if word in metric.split("_")[1:]]
        return fitting[0] if word in _SHORT and len(fitting) == 1 else None
