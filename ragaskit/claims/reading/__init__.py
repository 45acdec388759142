"""Published claims, read from short forms, sentences, documents and summary tables.

`sources` tells what was passed. `markdown` and `spreadsheets` turn a file into the blocks of
`outline`, and `documents` reads each block: text through `short_form`, or `sentences` and
`phrases`; a table through `tables`, `captions` and `cells`. `json_summaries` and `stored` find
captions and cells in JSON and beside results. Last, `labels` ties the claims to configurations.
"""

from ragaskit.claims.reading.sources import Published, read_claims

__all__ = ["Published", "read_claims"]
