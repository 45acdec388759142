"""The files that a scan did not use, and why."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ragaskit.render.blocks import Block, Fold, Heading, Paragraph, Table
from ragaskit.wording import Phrase, Wording

_MOST_SHOWN = 12


def table(files: Mapping[str, Phrase], say: Wording) -> pd.DataFrame:
    rows = [(file, why.key.rpartition(".")[2], say(why)) for file, why in sorted(files.items())]
    return pd.DataFrame(rows, columns=["file", "code", "reason"])


def blocks(files: Mapping[str, Phrase], say: Wording) -> Iterator[Block]:
    rows = table(files, say)[["file", "reason"]].to_numpy().tolist()
    if rows:
        listed = Table(say.template("scan.header"), rows)
        yield Heading(say("scan.heading"))
        if len(rows) > _MOST_SHOWN:
            yield Fold(say("scan.title", n=len(rows)), lambda: [listed])
        else:
            yield listed
        yield Paragraph(say("scan.others"), muted=True)
