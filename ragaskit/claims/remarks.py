"""Whether the text around some numbers may say that they are not the saved rows' means.

There is no end to the ways of saying so. Any sentence may, then, unless it is known to do
something else: introduce the results, point to a file, or discuss the scores.
"""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from ragaskit import catalogue
from ragaskit.claims import keywords
from ragaskit.claims.claim import Passage, Section
from ragaskit.text import plain_name

_PICTURE_CAPTION = keywords.pattern(r"(?:fig(?:ure)?\.?|图) ?\d* ?[:.]")
_FOOTNOTE = keywords.pattern(r"[*†‡]|(?:note|备?注意?) ?:")


class _Remark(NamedTuple):
    labels: set[str]  # the configurations that it names
    metrics: int  # how many it names
    is_caveat: bool
    is_harmless: bool


class Remarks:
    """One document's sentences. `labels` are its names for the configurations that have rows."""

    def __init__(self, labels: set[str]) -> None:
        self._labels = {plain_name(label) for label in labels} - {""}
        self._read: dict[Section, list[_Remark]] = {}
        self._wordy: dict[Section, bool] = {}
        self._mentions: dict[tuple[Section, str], set[Section]] = {}

    def may_set_apart(self, label: str, passage: Passage) -> bool:
        """Whether a remark may explain why this row of a table differs, though others agree."""
        for remark in self._around(passage):
            is_singled_out = remark.labels == {plain_name(label)} and not remark.is_harmless
            if remark.is_caveat or is_singled_out:
                return True
        return False

    def may_set_all_apart(self, passage: Passage) -> bool:
        """Whether a remark may explain why a whole passage differs."""
        remarks = self._around(passage)
        # Where the metrics are discussed, a remark on one of several rows is part of that.
        is_discussed = len(self._labels) > 1 and any(remark.metrics for remark in remarks)
        for remark in remarks:
            if remark.is_caveat or not (remark.is_harmless or (is_discussed and remark.labels)):
                return True
        return False

    def say_more(self, passage: Passage) -> bool:
        """Whether any sentence of the document, in whatever section, may qualify its numbers."""
        whole = passage.section.chain()[-1]
        if whole not in self._wordy:
            sections = {section for section, _ in whole.sentences}
            remarks = (remark for section in sections for remark in self._under(section))
            self._wordy[whole] = any(each.is_caveat or not each.is_harmless for each in remarks)
        return self._wordy[whole]

    def mention_elsewhere(self, file: str, passage: Passage) -> bool:
        """Whether another section speaks of this file or its folder, perhaps to disown it."""
        chain, path = passage.section.chain(), PurePosixPath(file)
        whole = chain[-1]
        if (whole, file) not in self._mentions:
            names = [path.name, f"{path.parent.name}/"] if path.parent.name else [path.name]
            self._mentions[whole, file] = {
                section for section, text in whole.sentences if any(name in text for name in names)
            }
        return bool(
            self._mentions[whole, file] - {passage.section.heading, *passage.section.headings()}
        )

    def compare_the_rows(self, section: Section) -> bool:
        return any(len(remark.labels) > 1 for remark in self._under(section))

    def _around(self, passage: Passage) -> list[_Remark]:
        sections = passage.section.headings() or [passage.section.heading]
        return [remark for section in sections for remark in self._under(section)]

    def _under(self, section: Section) -> list[_Remark]:
        if section not in self._read:
            self._read[section] = [self._remark(text) for text in section.remarks]
        return self._read[section]

    def _remark(self, text: str) -> _Remark:
        folded, metrics = plain_name(text), len(catalogue.mentions(text))
        labels = {label for label in self._labels if label in folded}
        is_caveat = bool(keywords.HEDGE.search(text) or _FOOTNOTE.match(text))
        has_figure = bool(keywords.FIGURE.search(text))
        words = re.sub(r"\d", "", keywords.take_counts(text, certain=True)[1])
        is_idle = keywords.is_plain(words) or bool(_PICTURE_CAPTION.match(text))
        is_on_scores = metrics > 1 or bool(metrics and (has_figure or labels))
        return _Remark(labels, metrics, is_caveat, is_idle or is_on_scores)
