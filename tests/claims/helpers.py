"""Claims read and linked against configurations that have no telling values."""

from functools import cache

import ragaskit as rk
from ragaskit.claims.link import link
from ragaskit.claims.parse import read_claims
from ragaskit.study import Study


@cache
def _study(configs):
    return rk.load({c: {"faithfulness": [0.61, 0.68]} for c in configs}) if configs else Study(())


def linked(source, configs, metrics=(), labels=None):
    return link(read_claims(source, metrics)[0], _study(tuple(configs)), labels)


def short(claim):
    """A claim in the short form, with the author's labels."""
    parts = ([q.label, q.category and f"[{q.category}]", q.number.text] for q in claim.quotes)
    sides = " -> ".join(" ".join(filter(None, words)) for words in parts)
    return f"{claim.metric}: {sides}" + (f" n={claim.questions}" if claim.questions else "")
