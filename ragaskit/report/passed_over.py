"""The files that a scan did not use, and why."""

from collections.abc import Iterator

import pandas as pd

from ragaskit.render.blocks import Block, Fold, Heading, Paragraph, Table
from ragaskit.report.parts import Audit
from ragaskit.wording import Wording

_MOST_SHOWN = 12


def table(audit: Audit, say: Wording) -> pd.DataFrame:
    rows = [
        (file, why.key.rpartition(".")[2], say(why))
        for file, why in sorted(audit.request.passed_over.items())
    ]
    return pd.DataFrame(rows, columns=["file", "code", "reason"])


def blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    rows = table(audit, say)[["file", "reason"]].to_numpy().tolist()
    if rows:
        listed = Table(say.template("scan.header"), rows)
        yield Heading(say("scan.heading"))
        if len(rows) > _MOST_SHOWN:
            yield Fold(say("scan.title", n=len(rows)), lambda: [listed])
        else:
            yield listed
        yield Paragraph(say("scan.others"), muted=True)
