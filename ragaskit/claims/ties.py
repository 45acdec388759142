"""The ways to tie a series whose name does not settle it: by value, place, repetition, history."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ragaskit.claims.claim import AFTER, BEFORE, Passage, Section
from ragaskit.claims.config_names import spelling, telling_words
from ragaskit.claims.keywords import ANOTHER_RUN
from ragaskit.claims.series import Series
from ragaskit.claims.values import Entry, Match, Pool, Rows, match
from ragaskit.stats import ALPHA

# The name of a document that records what once was.
_RECORD = re.compile(r"change.?log|history|news|release|journ|archive|\d{4}-?\d\d-?\d\d", re.I)
# Runs of one system have means closer together than the chances allow for, so this is strict.
_SURE = 0.0001  # the chance of a coincidence below which values alone may accuse


def by_value(document: Sequence[Series], pool: Pool) -> None:
    """Tie each series whose values agree with some rows more than chance would explain."""
    unsettled = [each for each in document if not each.is_whole and each.how != "mapped"]
    taken = {(each.passage, each.match.rows) for each in document if each.match}
    for series, (found, chance) in _unlikely_matches(unsettled, pool).items():
        if series.match and not _overrules(series, series.match, found, taken):
            continue
        series.match, series.how = found, "value"
        if chance >= _SURE or len(found.hits) <= len(found.misses):
            series.doubt = "partly"


def _unlikely_matches(every: Sequence[Series], pool: Pool) -> dict[Series, tuple[Match, float]]:
    """Each series' best match with its chance, allowing for all the tries at a coincidence."""
    best: dict[Series, tuple[Match, float]] = {}
    wholes: dict[Passage, dict[Rows, float]] = {}
    for series in every:
        found = _best_match(series, pool)
        if found and (found.is_whole or len(found.hits) > 1):
            rivals = 1 if is_akin(series.label, found.rows) else len(pool.rows)
            best[series] = found, min(found.chance * rivals, 1)
            if found.is_whole:
                wholes.setdefault(series.passage, {})[found.rows] = best[series][1]
    tries = 1 + len(every) - sum(found.is_whole for found, _ in best.values())
    sizes = Counter(series.passage for series in every)
    # Where most series of a table match, each a run of its own, they vouch for one another.
    together = {p: math.prod(c.values()) for p, c in wholes.items() if 2 * len(c) > sizes[p]}
    unlikely = {}
    for series, (found, alone) in best.items():
        chance = together.get(series.passage, alone) if found.is_whole and alone < 0.5 else alone
        if chance * tries < ALPHA:
            unlikely[series] = found, chance * tries
    return unlikely


def _best_match(series: Series, pool: Pool) -> Match | None:
    def merit(found: Match) -> tuple[int, bool, bool, bool]:
        is_near = found.rows.is_near(series.passage.document)
        return len(found.hits), found.is_whole, is_akin(series.label, found.rows), is_near

    return max(pool.matches(series.entries), key=merit, default=None)


def is_akin(label: str | None, rows: Rows) -> bool:
    """Whether a configuration's name or path has all the words of a label."""
    words = set(telling_words(label or ""))
    return bool(words) and words <= {*telling_words(rows.config), *telling_words(rows.file or "")}


def is_about_another_run(passage: Passage) -> bool:
    """Whether a passage's document or titles speak of an earlier run, or of somebody else's."""
    titles = [each.title for each in passage.section.chain() if each.level != 1]
    return bool(_RECORD.search(passage.document or "") or any(map(ANOTHER_RUN.search, titles)))


def _overrules(
    series: Series, named: Match, found: Match, taken: set[tuple[Passage, Rows]]
) -> bool:
    """Whether values outweigh a name: `Hybrid` may be `hybrid_v2`, but it is not `dense`."""
    if not named.hits and not named.misses:
        return True
    if not found.is_whole or not series.passage.document:
        return False
    is_nameless = not any(word.isalpha() for word in telling_words(found.rows.config))
    if is_nameless or is_akin(series.label, found.rows):
        return True
    is_exact = spelling(series.label or "") == spelling(named.rows.config)
    return not is_exact and (series.passage, found.rows) not in taken


def split_off(series: Series) -> Series | None:
    """Take out the numbers whose metrics the series' rows lack, as a series of their own.

    Retrieval and generation are often scored into two files. A number that one of the rows' other
    metrics gives, though, is that metric under another name.
    """
    if not series.match:
        return None
    rows = series.match.rows
    spare = set(rows.metrics) - {entry.metric for entry in series.entries}
    left = []
    for entry in (entry for entry in series.entries if entry.metric not in rows.metrics):
        chances = {name: match([replace(entry, metric=name)], rows).chance for name in spare}
        # A column named `relevancy` is likelier than any other to be answer relevancy.
        akin = [name for name in spare if name in entry.metric and chances[name] < 1]
        fitting = akin or [name for name in spare if chances[name] * len(spare) < ALPHA / 5]
        if len(fitting) == 1 and series.match.hits:
            entry.metric = fitting[0]
        else:
            left.append(entry)
    if len(left) < len(series.entries):
        series.entries = [entry for entry in series.entries if entry not in left]
        series.match = match(series.entries, rows)
    if not left or left == series.entries:
        return None
    named = match(left, rows) if series.how != "value" else None
    return Series(series.passage, series.label, left, named, series.how)


def by_place(document: Sequence[Series], pool: Pool, scanned: bool) -> None:
    """Tie what is left to the file that is named beside it, or to the only configuration."""
    stated: dict[tuple[Section, str], set[float]] = {}
    for series in document:
        for section in series.passage.section.chain():
            for entry in (entry for entry in series.entries if not entry.quote.category):
                stated.setdefault((section, entry.metric), set()).add(round(entry.value, 2))
    for series in document:
        if (series.match and series.doubt != "partly") or series.label in (BEFORE, AFTER):
            continue
        sections = series.passage.section.chain()
        section = next((each for each in sections if each.files), sections[-1])
        is_alone = all(len(stated.get((section, e.metric), ())) == 1 for e in series.entries)
        beside = pool.in_files(section.files or {series.passage.document or ""})
        if len(beside) == 1 and is_alone and (scanned or len(pool.rows) > 1):
            _tie(series, match(series.entries, beside[0]), "nearby")
        elif pool.only:
            found = match(series.entries, pool.only)
            is_given = not scanned and not series.label
            is_supported = found.chance < 1 and series.passage.kind in ("table", "list")
            # A README's plain statement, which the only run bears out, needs no table around it.
            is_plain = series.passage.is_in_readme and not series.label
            is_plain &= not is_about_another_run(series.passage)
            is_supported |= is_plain and found.is_whole and found.chance < 0.5
            counts = {entry.claim.questions for entry in series.entries}
            is_counted = scanned and not section.files and counts == set(map(len, found.rows.runs))
            if is_given or (is_alone and (is_supported or is_counted)):
                _tie(series, found, "only")


def _tie(series: Series, found: Match, how: str) -> None:
    """Tie a series, unless its values point to other rows."""
    if not series.match or series.match.rows is found.rows:
        series.match, series.how, series.doubt = found, how, None


def by_repetition(every: Sequence[Series]) -> None:
    """Tie each series that only repeats the numbers of one that is tied, as a summary does."""
    stated: dict[tuple[str, str | None, float], dict[tuple[Rows, str | None], Entry]] = {}
    taken = set()
    for series in every:
        if series.match and not series.doubt:
            taken.add((series.passage, series.match.rows))
            for entry in series.entries:
                origin = (series.match.rows, series.passage.document)
                stated.setdefault(_gist(entry), {})[origin] = entry
    for series in every:
        passage = series.passage
        is_settled = series.is_whole or (series.match and not series.doubt)
        if is_settled or not passage.document or all(e.value in (0, 1) for e in series.entries):
            continue
        origins = set.intersection(*(_origins(entry, stated) for entry in series.entries))
        candidates = {rows for rows, _ in origins}
        if len(candidates) != 1 or (passage, *candidates) in taken:
            continue
        found = match(series.entries, candidates.pop())
        # One number under a name of its own may well be another run's.
        is_plain = series.label in (None, BEFORE, AFTER) or len(series.entries) > 1
        if found.is_whole:
            is_repeat = is_plain or passage.kind != "table"
        else:
            is_beside = (found.rows, passage.document) in origins
            is_repeat = is_plain and is_beside and passage.kind != "output"
        if is_repeat:
            series.match, series.how, series.doubt = found, "repeat", None


def _gist(entry: Entry) -> tuple[str, str | None, float]:
    return entry.metric, entry.quote.category, round(entry.value, 2)


def _origins(
    entry: Entry,
    stated: Mapping[tuple[str, str | None, float], Mapping[tuple[Rows, str | None], Entry]],
) -> set[tuple[Rows, str | None]]:
    """The rows to which this number is tied elsewhere, each with the document where it is."""
    others = stated.get(_gist(entry), {})
    return {key for key in others if others[key].quote.number.agrees_with(entry.quote.number)}


def by_history(document: Sequence[Series], earlier: Pool, today: Pool) -> None:
    """Find in earlier versions of the files what today's do not give.

    Such a series is stale where it is given as the result, and not as one step of a history.
    """
    unsettled = [series for series in document if not series.is_whole]
    matches = _unlikely_matches(unsettled, earlier)
    past = {series: found for series, (found, _) in matches.items() if found.is_whole}
    for series in unsettled:
        if series.match and not series.doubt and series not in past:
            _mark_if_shuffled(series, series.match.rows, earlier)
    # The versions of each configuration that the document gives; None is today's.
    told: dict[str, set[str | None]] = {}
    for series in document:
        found = past.get(series) or series.match
        if found and found.is_whole and found.chance < ALPHA:
            told.setdefault(found.rows.config, set()).add(found.rows.commit)
    for series, found in past.items():
        series.earlier = found
        heir, name = today.named.get(found.rows.config), series.passage.document or ""
        if not heir or found.rows.file not in heir.runs.values() or _RECORD.search(name):
            continue
        is_meant = series.match and series.match.rows is heir and not series.doubt
        is_current = not series.label or is_akin(series.label, heir)
        is_headline = series.passage.is_in_readme and not is_about_another_run(series.passage)
        if (is_meant or (is_headline and is_current)) and series.label != BEFORE:
            series.stale = len(told.get(heir.config, ())) < 2
        if series.stale:
            series.match, series.how, series.doubt = match(series.entries, heir), "earlier", None


def _shuffled(series: Series, rows: Rows) -> Match | None:
    """The match, if the rows give all the numbers but some under another metric's name."""
    hits, chance = {}, 1.0
    for entry in series.entries:
        tries = [match([replace(entry, metric=name)], rows) for name in rows.metrics]
        best = min(tries, key=lambda found: found.chance)
        if not best.hits:
            return None
        hits[entry] = best.hits.popitem()[1]
        chance *= min(best.chance * len(tries), 1)
    return Match(rows, hits, [], chance) if match(series.entries, rows).misses else None


def _mark_if_shuffled(series: Series, rows: Rows, earlier: Pool) -> None:
    """Mark a series stale if only an earlier version has its numbers, under other headings."""
    if len(series.entries) < 2 or _shuffled(series, rows):
        return
    for version in earlier.rows:  # the file may have had another name
        found = _shuffled(series, version)
        if found and found.chance * len(earlier.rows) < ALPHA / 5:
            series.earlier, series.how, series.stale = found, "shuffled", True
            return
