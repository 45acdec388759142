"""From rows and a judge to a Study of scores.

`judge` and `metrics` hold what the user chose, and `evaluate` goes one way: `preflight` checks the
rows; `scoring` runs RAGAS's metrics on what the store lacks; `asking` gets each of their prompts a
usable reply; and `clients` talk to the judge.
"""
