"""Published claims: read from documents, linked to runs, and given verdicts.

`read` turns what the user gave into the claims of `claim`, through `markdown`, `tables`, `prose`
and `keywords`. It knows nothing of the runs but the names of their metrics. `link` then says which
rows each number means, by its `ties` and `doubts`, and `verdicts` holds it against them, or against
its own `digits`.
"""
