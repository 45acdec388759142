"""Which rows each published number means.

Numbers are linked a series at a time: a table's row or column, a list, a printed dict. A series is
tied by its name, by its values, by a file named beside it, or to the only configuration. The
numbers that agree are confirmed under any tie. One that disagrees stays tied, and so is called
wrong, only where the document clearly means those rows.
"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ragaskit import catalogue
from ragaskit.claims.claim import (
    AFTER,
    BEFORE,
    HOW_TO_WRITE,
    Claim,
    Passage,
    Quote,
    Section,
    Tie,
    stored_claims,
)
from ragaskit.claims.config_names import ConfigNames, spelling, telling_words
from ragaskit.claims.values import Entry, Match, Pool, Rows, match
from ragaskit.errors import InputError
from ragaskit.privacy import shown_path
from ragaskit.stats import ALPHA
from ragaskit.study import Run, Study
from ragaskit.text import plain_name
from ragaskit.wording import phrase

_SURE = 0.001  # the chance of a coincidence below which values alone may accuse
_ANOTHER_MEASURE = 0.15  # a gap past which a loosely named metric may be something else
_RECORD = re.compile(r"change.?log|history|news|release|journal|archive|\d{4}-?\d\d-?\d\d", re.I)


@dataclass(frozen=True)
class Repository:
    """Where a scan found its files. Nobody has said that its documents are about them."""

    root: Path
    # Earlier versions of the results, newest first, each with its commit.
    earlier: Callable[[], Iterable[tuple[str, Run]]] = tuple


@dataclass(eq=False)
class _Series:
    """Numbers that a passage gives as one configuration's."""

    passage: Passage
    label: str | None
    entries: list[Entry] = field(default_factory=list)
    match: Match | None = None
    how: str = ""  # the grounds of the match, by their key in the wording
    doubt: str | None = None  # why its misses are not called wrong, likewise
    earlier: Match | None = None
    stale: bool = False

    @property
    def is_whole(self) -> bool:
        return bool(self.match and self.match.is_whole)


def link(
    claims: Sequence[Claim],
    study: Study,
    labels: Mapping[str, str] | None = None,
    repository: Repository | None = None,
) -> list[Claim]:
    """The claims, with each number tied to its rows where that can be done safely.

    For a repository, the averages that are stored beside its rows are added as claims.
    """
    linker = _Linker(study, labels or {}, repository)
    stored = linker.stored() if repository else []
    known = {(c.passage.document, c.metric, c.quotes[0].number) for c in stored}
    claims = [c for c in claims if (c.passage.document, c.metric, c.quotes[0].number) not in known]
    return linker.link(claims) + stored


class _Linker:
    def __init__(
        self, study: Study, labels: Mapping[str, str], repository: Repository | None
    ) -> None:
        self.study, self.repository = study, repository
        self.names = ConfigNames(study.configs, labels)
        self.rows = {config: Rows(config, {}) for config in study.configs}
        for run in study.runs:
            self.rows[run.config].runs[run] = self._file(run)
        self.pool = Pool(list(self.rows.values()))
        self.categories = {name for rows in self.pool.rows for name in rows.categories}

    def _file(self, run: Run) -> str | None:
        path = run.origin.path
        if path and self.repository and path.is_relative_to(self.repository.root):
            return path.relative_to(self.repository.root).as_posix()
        return shown_path(path) if path else None

    def stored(self) -> list[Claim]:
        claims = []
        for claim in stored_claims(self.study):
            (quote,) = claim.quotes
            rows = self.rows[quote.label or ""]
            files = [f for f in rows.runs.values() if f and (claim.source or "").startswith(f)]
            claim.passage.document = file = files[0] if files else rows.file
            tie = Tie(rows.config, phrase("claims.tie.stored"), file)
            claims.append(replace(claim, quotes=(replace(quote, tie=tie),)))
        return claims

    def link(self, claims: Sequence[Claim]) -> list[Claim]:
        documents: dict[str | None, list[Claim]] = {}
        for claim in claims:
            if claim.passage.kind == "typed" and claim.metric in self.rows:
                raise InputError(
                    f"{claim.metric!r} is a configuration, not a metric. {HOW_TO_WRITE}"
                )
            documents.setdefault(claim.passage.document, []).append(claim)
        entries: dict[Claim, list[Entry]] = {}
        by_document = [self._tie_document(each, entries) for each in documents.values()]
        every = [series for document in by_document for series in document]
        # Among a few configurations, a number is known again in any document.
        for group in [every] if len(self.rows) <= 3 else by_document:
            _tie_repeats(group)
        if self.repository:
            self._tie_to_history(by_document, self.repository)
        for series in every:
            self._settle(series)
        return [
            replace(claim, metric=own[-1].metric, quotes=tuple(entry.quote for entry in own))
            for claim, own in ((claim, entries[claim]) for claim in claims)
        ]

    # Series

    def _tie_document(
        self, claims: list[Claim], entries: dict[Claim, list[Entry]]
    ) -> list[_Series]:
        named = self.names.named({q.label for claim in claims for q in claim.quotes if q.label})
        found: dict[tuple[Passage, str | None, int], _Series] = {}
        seen: dict[tuple[object, ...], dict[str, Entry]] = {}
        for claim in claims:
            entries[claim] = []
            for quote in (self._reread(quote, claim.passage, named) for quote in claim.quotes):
                alike = seen.setdefault(
                    (claim.passage, quote.label, quote.category, claim.metric), {}
                )
                if quote.number.text not in alike:
                    # A second value of one metric under one label starts another series.
                    key = (claim.passage, quote.label, len(alike))
                    alike[quote.number.text] = self._entry(claim, quote)
                    series = found.setdefault(key, _Series(claim.passage, quote.label))
                    series.entries.append(alike[quote.number.text])
                entries[claim].append(alike[quote.number.text])
        every = list(found.values())
        for series in every:
            if series.label in named:
                series.match = match(series.entries, self.rows[named[series.label]])
                series.how = "mapped" if self.names.mapped(series.label) else "name"
        every += self._tie_by_value(every)
        self._tie_by_place(every)
        self._raise_doubts(every)
        return every

    def _reread(self, quote: Quote, passage: Passage, named: dict[str, str]) -> Quote:
        """The quote, now that it is known which words are configurations and which categories."""
        if quote.label in named:
            return quote
        pieces = quote.label.split(" / ") if quote.label else []
        category = next((piece for piece in pieces if plain_name(piece) in self.categories), None)
        if category and not quote.category and passage.kind != "sentence":
            label = " / ".join(piece for piece in pieces if piece != category)
            quote = replace(quote, label=label or None, category=category)
            named |= self.names.named([label] if label else [])
        elif quote.category and not quote.label and self.names.named([quote.category]):
            quote = replace(quote, hint=quote.category, category=None)
        if quote.label not in (None, BEFORE, AFTER):
            return quote
        titles = [] if quote.label else [section.name for section in passage.section.chain()]
        for hint in filter(None, (quote.hint, *titles)):
            if hint not in named:
                named |= self.names.named([hint])
            if hint in named:
                return replace(quote, label=hint)
        return quote

    def _entry(self, claim: Claim, quote: Quote) -> Entry:
        metric = self.study.metrics.get(claim.metric) or catalogue.Metric(claim.metric)
        value, unit = quote.number.on_scale(metric)
        return Entry(claim, quote, claim.metric, float(value), float(unit), metric.span)

    # Ties

    def _tie_by_value(self, every: list[_Series]) -> list[_Series]:
        """Tie each series whose values chance would not explain. Give any that were split off."""
        open_ = [each for each in every if not each.is_whole and each.how != "mapped"]
        best = {each: _best_match(each, self.pool) for each in open_}
        # Each series that matches nothing was one more try at a coincidence.
        tries = 1 + sum(not found or not found.is_whole for found in best.values())
        together = _joint_chances(best, len(self.rows))
        rest = []
        for series, found in best.items():
            if not found or (found.misses and len(found.hits) < 2):
                continue
            rivals = 1 if _is_akin(series.label, found.rows) else len(self.rows)
            chance = found.chance * rivals
            if found.is_whole and chance < 0.5:
                chance = min(chance, together.get(series.passage, 1))
            if chance * tries >= ALPHA or (series.match and not _overrules(series, found, every)):
                continue
            series.match, series.how = found, "value"
            if chance >= _SURE or len(found.hits) <= len(found.misses):
                series.doubt = "partly"
        for series in every:
            # Retrieval and generation are often scored into two files.
            rows = series.match.rows if series.match else None
            left = [entry for entry in series.entries if rows and entry.metric not in rows.metrics]
            if rows and left and len(left) < len(series.entries):
                series.entries = [entry for entry in series.entries if entry not in left]
                rest.append(_Series(series.passage, series.label, left))
                _tie_renamed(rest[-1], series)
                if series.how != "value":
                    rest[-1].match, rest[-1].how = match(left, rows), series.how
        rest = [series for series in rest if series.entries]
        return rest + (self._tie_by_value(rest) if rest else [])

    def _tie_by_place(self, every: list[_Series]) -> None:
        """Tie what is left to the file named beside it, or to the only configuration."""
        stated: dict[tuple[Section, str], set[float]] = {}
        for series in every:
            for section in series.passage.section.chain():
                for entry in (entry for entry in series.entries if not entry.quote.category):
                    stated.setdefault((section, entry.metric), set()).add(round(entry.value, 2))
        for series in (
            each for each in every if not each.match and each.label not in (BEFORE, AFTER)
        ):
            sections = series.passage.section.chain()
            section = next((each for each in sections if each.files), sections[-1])
            is_alone = all(len(stated.get((section, e.metric), ())) == 1 for e in series.entries)
            beside = self._named_in(section.files or {series.passage.document or ""})
            if len(beside) == 1 and is_alone and (self.repository or len(self.rows) > 1):
                series.match, series.how = match(series.entries, beside[0]), "nearby"
            elif len(self.rows) == 1:
                found = match(series.entries, self.pool.rows[0])
                is_its = is_alone and found.chance < 1 and series.passage.kind == "table"
                if self.repository:
                    counts = {entry.claim.questions for entry in series.entries}
                    is_counted = counts == {len(run) for run in found.rows.runs}
                    is_its |= is_alone and is_counted and not section.files
                if is_its or (not series.label and not self.repository):
                    series.match, series.how = found, "only"

    def _named_in(self, paths: set[str]) -> list[Rows]:
        names = {PurePosixPath(path).name for path in paths}
        return [
            rows
            for rows in self.pool.rows
            if any(PurePosixPath(file).name in names for file in rows.runs.values() if file)
        ]

    def _tie_to_history(self, documents: list[list[_Series]], repository: Repository) -> None:
        """Look for what does not follow from today's files in their earlier versions."""
        if all(series.is_whole for document in documents for series in document):
            return
        versions: dict[tuple[str, str | None, str], Rows] = {}
        for commit, run in repository.earlier():
            key = (commit, self._file(run), run.config)
            versions.setdefault(key, Rows(run.config, {}, commit)).runs[run] = key[1]
        pool = Pool(list(versions.values()))
        for document in documents:
            best = {each: _best_match(each, pool) for each in document if not each.is_whole}
            tries = 1 + sum(not found or not found.is_whole for found in best.values())
            together = _joint_chances(best, len(pool.rows))
            for series, found in best.items():
                if found and found.is_whole:
                    chance = min(found.chance * len(pool.rows), together.get(series.passage, 1))
                    series.earlier = found if chance * tries < ALPHA else None
            self._mark_stale(document)

    def _mark_stale(self, document: list[_Series]) -> None:
        """An earlier result is stale if it is given as the result, and not as part of a history."""
        told: dict[Rows | None, set[str | None]] = {}
        for series in document:
            if series.earlier:
                told.setdefault(self._today(series.earlier.rows), set()).add(
                    series.earlier.rows.commit
                )
            elif series.match and series.is_whole and series.match.chance < ALPHA:
                told.setdefault(series.match.rows, set()).add(None)
        for series in document:
            today = self._today(series.earlier.rows) if series.earlier else None
            name = series.passage.document or ""
            if not today or len(told[today]) > 1 or _RECORD.search(name):
                continue
            is_meant = series.match and series.match.rows is today and not series.doubt
            is_front_page = PurePosixPath(name).name.lower().startswith("readme")
            if is_meant or (is_front_page and series.label != BEFORE):
                series.match, series.doubt, series.stale = match(series.entries, today), None, True

    def _today(self, earlier: Rows) -> Rows | None:
        heirs = [rows for rows in self.pool.rows if earlier.file in rows.runs.values()]
        if len(heirs) > 1:
            heirs = [rows for rows in heirs if rows.config.endswith(earlier.config)]
        return heirs[0] if len(heirs) == 1 else None

    # Doubts

    def _raise_doubts(self, every: list[_Series]) -> None:
        """Find each series that disagrees with its rows, but may be about another run."""
        rivals: dict[tuple[Rows, str, str | None], dict[tuple[int, float], _Series]] = {}
        tied = {series: series.match for series in every if series.match}
        for series, found in tied.items():
            for entry in series.entries:
                key = (found.rows, entry.metric, entry.quote.category)
                rivals.setdefault(key, {})[_rank(series), round(entry.value, 2)] = series
        leaders = {key: sorted(stated)[-2:] for key, stated in rivals.items()}
        for series, found in tied.items():
            if not found.misses or not series.passage.document or series.doubt:
                continue
            if self.repository:
                series.doubt = _unclear(series, found)
            is_firm = series.how == "name" and not self.repository
            if series.how == "mapped" or (is_firm and series.passage.kind == "sentence"):
                continue
            for entry in found.misses:
                key = (found.rows, entry.metric, entry.quote.category)
                *second, first = leaders[key]
                leader = rivals[key][first]
                is_a_slip = len(found.hits) > 2 * len(found.misses)
                if leader.is_whole and (leader.passage is series.passage or not is_a_slip):
                    series.doubt = "elsewhere"
                is_disputed = second and second[0][0] == first[0]
                if not (is_firm or is_a_slip) and (
                    is_disputed or first[1] != round(entry.value, 2)
                ):
                    series.doubt = "elsewhere"

    def _settle(self, series: _Series) -> None:
        """Give each number its tie, or the reason why it has none."""
        found, commit = series.match, series.earlier.rows.commit if series.earlier else None
        if series.earlier and not series.stale:
            found, series.how, series.doubt = series.earlier, "value", None
        if not found:
            key = "no_rows" if self.repository else "label" if series.label else "unlabelled"
            label = (
                phrase(f"claims.side.{series.label}")
                if series.label in (BEFORE, AFTER)
                else series.label
            )
            flag = shlex.quote(f"{series.label}=NAME")
            reason = phrase(f"claims.untied.{key}", label=label, flag=flag, configs=list(self.rows))
            for entry in series.entries:
                entry.quote = replace(entry.quote, doubt=reason)
            return
        how = "value" if series.stale else series.how
        grounds = phrase(
            f"claims.tie.{how}", label=series.label, n=len((series.earlier or found).hits)
        )
        for entry in series.entries:
            rows, category = found.rows, entry.quote.category
            file = found.hits[entry].file if entry in found.hits else rows.file
            doubt = series.doubt
            if entry in found.hits and found.chance < ALPHA and doubt != "elsewhere":
                doubt = None
            elif entry in found.misses and not doubt and _may_be_another_measure(entry, rows):
                doubt = "measure"
            elif category and not rows.part(category):
                doubt = "category"
            if doubt:
                means = [f"{mean.value:.4g}" for mean in rows.means(entry.metric, category)[:1]]
                facts = {"where": file or rows.config, "means": means, "category": category}
                entry.quote = replace(entry.quote, doubt=phrase(f"claims.doubt.{doubt}", **facts))
            else:
                tie = Tie(rows.config, grounds, file, rows.part(category), commit, series.stale)
                entry.quote = replace(entry.quote, tie=tie)


def _is_akin(label: str | None, rows: Rows) -> bool:
    """Whether a configuration's name or path has all the words of a label."""
    words = set(telling_words(label or ""))
    return bool(words) and words <= {*telling_words(rows.config), *telling_words(rows.file or "")}


def _best_match(series: _Series, pool: Pool) -> Match | None:
    def merit(found: Match) -> tuple[int, bool, bool, bool]:
        is_near = found.rows.is_near(series.passage.document)
        return len(found.hits), found.is_whole, _is_akin(series.label, found.rows), is_near

    return max(pool.matches(series.entries), key=merit, default=None)


def _joint_chances(best: Mapping[_Series, Match | None], rivals: int) -> dict[Passage, float]:
    """The chance of each passage in which most series match, each a configuration of its own."""
    sizes = Counter(series.passage for series in best)
    chances: dict[Passage, dict[Rows, float]] = {}
    for series, found in best.items():
        if found and found.is_whole:
            chances.setdefault(series.passage, {})[found.rows] = min(found.chance * rivals, 1)
    return {
        passage: math.prod(each.values())
        for passage, each in chances.items()
        if len(each) > 1 and 2 * len(each) > sizes[passage]
    }


def _overrules(series: _Series, found: Match, every: list[_Series]) -> bool:
    """Whether values outweigh a name: `Hybrid` may be `hybrid_v2`, but is not `dense`."""
    if series.match and not series.match.hits and not series.match.misses:
        return True
    if not found.is_whole or not series.match or not series.passage.document:
        return False
    if _is_akin(series.label, found.rows) or not re.search(
        r"[^\W\d]", "".join(telling_words(found.rows.config))
    ):
        return True
    is_exact = spelling(series.label or "") == spelling(series.match.rows.config)
    siblings = (each.match for each in every if each.passage is series.passage)
    return not is_exact and not any(each and each.rows is found.rows for each in siblings)


def _tie_renamed(left: _Series, tied: _Series) -> None:
    """Numbers under metrics that the rows lack may be those of its other metrics, renamed."""
    if not tied.match or not tied.match.hits:
        return
    rows = tied.match.rows
    spare = [name for name in rows.metrics if name not in {entry.metric for entry in tied.entries}]
    for entry in list(left.entries):
        matches = {name: match([replace(entry, metric=name)], rows) for name in spare}
        fitting = [name for name, found in matches.items() if found.chance * len(spare) < ALPHA / 5]
        if len(fitting) == 1:
            entry.metric = fitting[0]
            left.entries.remove(entry)
            tied.entries.append(entry)
    tied.match = match(tied.entries, rows)


def _tie_repeats(every: list[_Series]) -> None:
    """Tie each series that only repeats the numbers of one that is tied."""
    stated: dict[tuple[str, str | None, float], dict[_Series, Entry]] = {}
    taken = set()
    for series in every:
        if series.match and not series.doubt:
            taken.add((series.passage, series.match.rows))
            for entry in series.entries:
                stated.setdefault(_gist(entry), {})[series] = entry
    for series in every:
        if series.is_whole or (series.match and not series.doubt) or not series.entries:
            continue
        if not series.passage.document or all(entry.value in (0, 1) for entry in series.entries):
            continue
        sources = [
            source
            for source in stated.get(_gist(series.entries[0]), ())
            if _repeats(series, source, stated)
        ]
        rows = {source.match.rows for source in sources if source.match}
        if len(rows) != 1 or (series.passage, *rows) in taken:
            continue
        found = match(series.entries, rows.pop())
        is_unnamed = series.label in (None, BEFORE, AFTER) or len(series.entries) > 1
        is_beside = any(each.passage.document == series.passage.document for each in sources)
        if (found.is_whole and (is_unnamed or series.passage.kind != "table")) or (
            is_unnamed and is_beside and series.passage.kind != "output"
        ):
            series.match, series.how, series.doubt = found, "repeat", None


def _gist(entry: Entry) -> tuple[str, str | None, float]:
    return entry.metric, entry.quote.category, round(entry.value, 2)


def _repeats(
    series: _Series,
    source: _Series,
    stated: Mapping[tuple[str, str | None, float], Mapping[_Series, Entry]],
) -> bool:
    for entry in series.entries:
        original = stated.get(_gist(entry), {}).get(source)
        if not original or not original.quote.number.agrees_with(entry.quote.number):
            return False
    return True


def _rank(series: _Series) -> int:
    """Of series that give one run different numbers, how strong a claim this has to be that run."""
    if series.is_whole:
        return 3
    if series.passage.kind == "sentence":
        return 0
    return 1 if series.passage.section.name and series.how == "only" else 2


def _unclear(series: _Series, found: Match) -> str | None:
    """Why a repository's document may not mean the rows that a series is tied to."""
    document = series.passage.document or ""
    if series.passage.kind == "output":
        return "output"  # a program does not mistype, so it printed another run
    if len(found.hits) > len(found.misses) and found.chance < ALPHA:
        return None
    counts = {entry.claim.questions for entry in found.misses if not entry.claim.count_is_remote}
    sizes = {len(run) for run in found.rows.runs}
    sizes |= {mean.scored for entry in found.misses for mean in found.rows.means(entry.metric)}
    if counts - sizes - {None} and not any(entry.quote.category for entry in found.misses):
        return "count"
    is_slight = series.passage.kind == "sentence" or (
        len(series.entries) < 2 and series.how != "name"
    )
    if is_slight or _RECORD.search(document) or not found.rows.is_near(document):
        return "unclear"
    return None


def _may_be_another_measure(entry: Entry, rows: Rows) -> bool:
    """`Recall` or `Semantic similarity`, far from the rows' mean, need not be RAGAS's metric."""
    written, listed = entry.claim.written, catalogue.METRICS.get(entry.metric)
    columns = {plain_name(run.origin.columns.get(entry.metric, entry.metric)) for run in rows.runs}
    if not entry.claim.passage.document or not listed or plain_name(written) in columns:
        return False
    gap = abs(entry.value - rows.means(entry.metric, entry.quote.category)[0].value)
    is_loose = not listed.judged or (len(written) > 2 and not catalogue.canonical(written))
    return is_loose and gap > _ANOTHER_MEASURE * entry.span
