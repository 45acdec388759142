"""Tying an author's labels to the study's configurations, only where that is certain."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ragaskit.claim import Claim, Quote
from ragaskit.claims.reading.cues import GENERIC
from ragaskit.errors import InputError, require_choice
from ragaskit.readers import names
from ragaskit.text import plain_name

BEFORE, AFTER = "before", "after"
# Stands in for the label of a figure that has none, but need not be the only configuration's.
UNSURE = ""

# Punctuation with a meaning: `Full − rerank` is not `Full + rerank`, and `RAG++` is not `RAG`.
_SIGN = re.compile(r"(?:^|\s)[-–]\s?(?=\w)|−|\+(?=\+*\s*$)|[✗✘❌]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")


def _unsigned(label: str) -> str:
    return plain_name(_SIGN.sub(" sign ", label))


def _spelling(label: str) -> str:
    """Equal for two ways of writing one label."""
    return _unsigned(_BETWEEN_DIGITS.sub(" point ", label))


def _words(label: str) -> list[str]:
    spaced = " ".join(names.words(_SIGN.sub(" sign ", label)))
    return GENERIC.sub(" ", spaced).casefold().split()


def _core(label: str) -> str:
    return "".join(_words(label))


class Labels:
    """The names that stand for configurations: the study's, the user's and a document's own."""

    def __init__(self, configs: Sequence[str], mapping: Mapping[str, str]) -> None:
        for label, config in mapping.items():
            if not configs:
                raise InputError(f"the label {label!r} cannot be mapped, as no results were given")
            require_choice(f"the configuration for the label {label!r}", config, configs)
        self.configs = list(configs)
        self._mapping = dict(mapping)
        self._mapped = {_spelling(label): config for label, config in mapping.items()}
        self._met: set[str] = set()
        shared = set.intersection(*map(set, map(_words, configs))) if configs else set()

        def own_words(label: str) -> str:
            return "".join(word for word in _words(label) if word not in shared)

        # From the strictest likeness to the loosest.
        likenesses: list[Callable[[str], str]] = [str, _spelling, _unsigned, _core, own_words]
        self._likenesses = [(key, _grouped(configs, key)) for key in likenesses]

    def meet(self, labels: Iterable[str]) -> None:
        """Learn the labels of a document's tables, so as to know them again in its text."""
        self._met.update(filter(None, map(_core, labels)))

    def knows(self, label: str) -> bool:
        return bool(self._chosen(label) or self._nearest(label)) or _core(label) in self._met

    def tie(self, claims: list[Claim]) -> list[Claim]:
        labels = {quote.label for claim in claims for quote in claim.quotes if quote.label}
        ties: dict[str | None, str] = dict(self._ties(labels).items())
        if len(self.configs) == 1:
            ties[None] = self.configs[0]

        def tied(claim: Claim) -> Claim:
            first, *second = (
                Quote(q.number, q.label or None, ties.get(q.label)) for q in claim.quotes
            )
            return replace(claim, quotes=(first, second[0]) if second else (first,))

        return list(map(tied, claims))

    def _chosen(self, label: str) -> str | None:
        return self._mapping.get(label) or self._mapped.get(_spelling(label))

    def _nearest(self, label: str) -> tuple[int, str] | None:
        """How loosely the label fits a configuration, and which; None unless it fits just one."""
        for looseness, (key, groups) in enumerate(self._likenesses):
            if fitting := groups.get(key(label)):
                return (looseness, fitting[0]) if len(fitting) == 1 else None
        return None

    def _ties(self, labels: set[str]) -> dict[str, str]:
        ties = {label: config for label in labels if (config := self._chosen(label))}
        taken = set(ties.values())
        rivals: dict[str, dict[str, int]] = {}
        for label in labels - ties.keys():
            if nearest := self._nearest(label):
                rivals.setdefault(nearest[1], {})[label] = nearest[0]
        for config, fitting in rivals.items():
            spellings = set(map(_spelling, fitting))
            uncontested = len(spellings) == 1 and config not in taken
            ties |= {label: config for label in fitting if uncontested or fitting[label] <= 1}
        return ties


def _grouped(configs: Sequence[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for config in configs:
        if likeness := key(config):
            groups.setdefault(likeness, []).append(config)
    return groups
