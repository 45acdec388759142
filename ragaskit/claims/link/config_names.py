"""Which configuration an author's label names, where the names alone make that certain."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ragaskit.claims.parse.keywords import GENERIC
from ragaskit.errors import InputError, require_choice
from ragaskit.readers import names
from ragaskit.text import plain_name

# Punctuation with a meaning: `Full − rerank` is not `Full + rerank`, and `RAG++` is not `RAG`.
_SIGN = re.compile(r"(?:^|\s)[-–]\s?(?=\w)|−|\+(?=\+*\s*$)|[✗✘❌]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")


@lru_cache(maxsize=2**14)
def spelling(label: str) -> str:
    """What is equal for two ways of writing one label."""
    return plain_name(_SIGN.sub(" sign ", _BETWEEN_DIGITS.sub(" point ", label)))


@lru_cache(maxsize=2**14)
def specific_words(label: str) -> tuple[str, ...]:
    """A name's words, without those such as `results` that any configuration might have."""
    spaced = " ".join(names.words(_SIGN.sub(" sign ", label)))
    return tuple(GENERIC.sub(" ", spaced).casefold().split())


class ConfigNames:
    """The study's configurations, and the labels that the user maps to them."""

    def __init__(self, configs: Sequence[str], mapping: Mapping[str, str]) -> None:
        for label, config in mapping.items():
            if not configs:
                raise InputError(f"the label {label!r} cannot be mapped, as no results were given")
            require_choice(f"the configuration for the label {label!r}", config, configs)
        self._mapping = {spelling(label): config for label, config in mapping.items()} | {**mapping}
        words = [set(specific_words(config)) for config in configs]
        self._shared = set.intersection(*words) if words else set()
        self._configs: dict[tuple[int, str], list[str]] = {}
        for config in configs:
            for form in enumerate(self._forms(config)):
                self._configs.setdefault(form, []).append(config)

    def mapped(self, label: str) -> str | None:
        """The configuration that the user gave for a label."""
        return self._mapping.get(label) or self._mapping.get(spelling(label))

    def find(self, label: str) -> str | None:
        """The configuration that a label names. None if it fits none, or several equally well."""
        if self.mapped(label):
            return self.mapped(label)
        for looseness, form in enumerate(self._forms(label)):
            fitting = self._configs.get((looseness, form))
            if form and fitting:
                return fitting[0] if len(fitting) == 1 else None
        return None

    def contested(self, labels: Iterable[str]) -> set[str]:
        """The labels of a document that only loosely fit a configuration which another fits too."""
        by_config: dict[str | None, list[str]] = {}
        for label in labels:
            by_config.setdefault(self.find(label), []).append(label)
        contested = set()
        for config, rivals in by_config.items():
            if config and len(set(map(spelling, rivals))) > 1:
                for label in rivals:
                    if not self.mapped(label) and spelling(label) != spelling(config):
                        contested.add(label)
        return contested

    def _forms(self, name: str) -> list[str]:
        """A name in the forms that are compared, from the strictest to the loosest."""
        words = specific_words(name)
        unshared = [word for word in words if word not in self._shared]
        return [name, spelling(name), "".join(words), "".join(unshared)]
