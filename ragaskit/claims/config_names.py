"""Which configuration an author's label names, where the names alone make that certain."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from ragaskit.claims.keywords import GENERIC
from ragaskit.errors import InputError, require_choice
from ragaskit.readers import names
from ragaskit.text import plain_name

# Punctuation with a meaning: `Full − rerank` is not `Full + rerank`, and `RAG++` is not `RAG`.
_SIGN = re.compile(r"(?:^|\s)[-–]\s?(?=\w)|−|\+(?=\+*\s*$)|[✗✘❌]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")


def _unsigned(label: str) -> str:
    return plain_name(_SIGN.sub(" sign ", label))


@lru_cache(maxsize=2**14)
def spelling(label: str) -> str:
    """What is equal for two ways of writing one label."""
    return _unsigned(_BETWEEN_DIGITS.sub(" point ", label))


@lru_cache(maxsize=2**14)
def telling_words(label: str) -> tuple[str, ...]:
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
        words = [set(telling_words(config)) for config in configs]
        self._shared = set.intersection(*words) if words else set()
        # From the strictest likeness to the loosest.
        likenesses: list[Callable[[str], str]] = [str, spelling, _unsigned, _core, self._own_words]
        self._groups = [(likeness, _grouped(configs, likeness)) for likeness in likenesses]

    def mapped(self, label: str) -> str | None:
        """The configuration that the user gave for a label."""
        return self._mapping.get(label) or self._mapping.get(spelling(label))

    def named(self, labels: Iterable[str]) -> dict[str, str]:
        """The configuration of each label of a document. Two that loosely fit one get neither."""
        ties: dict[str, str] = {}
        rivals: dict[str, dict[str, int]] = {}
        for label in labels:
            config = self.mapped(label)
            if config:
                ties[label] = config
                continue
            looseness, config = self._nearest(label)
            if config:
                rivals.setdefault(config, {})[label] = looseness
        taken = set(ties.values())
        for config, fitting in rivals.items():
            uncontested = len(set(map(spelling, fitting))) == 1 and config not in taken
            ties |= {label: config for label in fitting if uncontested or fitting[label] <= 1}
        return ties

    def _nearest(self, label: str) -> tuple[int, str | None]:
        """How loosely the label fits a configuration, and which; None unless it fits just one."""
        for looseness, (likeness, groups) in enumerate(self._groups):
            fitting = groups.get(likeness(label))
            if fitting:
                return looseness, fitting[0] if len(fitting) == 1 else None
        return 0, None

    def _own_words(self, label: str) -> str:
        return "".join(word for word in telling_words(label) if word not in self._shared)


def _core(label: str) -> str:
    return "".join(telling_words(label))


def _grouped(configs: Sequence[str], likeness: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for config in configs:
        groups.setdefault(likeness(config), []).append(config)
    groups.pop("", None)
    return groups
