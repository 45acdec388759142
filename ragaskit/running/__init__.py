"""From rows and a judge to a Study of scores.

`judge` and `metrics` hold what the user chose. `evaluate` then goes one way:

1. `screening` finds the rows that cannot be scored; `preflight` reports them, with an `estimate`.
2. `session` scores what the store lacks, in the order that `schedule` gives.
3. `ragas_adapter` runs one metric on one row.
4. `requests` gets each of its prompts a reply that `replies` accepts.
5. `clients`, `user_models` and `local_judge` talk to the three kinds of judge.

Steps 2 to 5 import RAGAS, so they are imported only when a judge is needed.
"""
