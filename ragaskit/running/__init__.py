"""From rows and a judge to a Study of scores.

`judge` and `metrics` hold what the user chose, and `evaluate` goes one way:

1. `screening` finds the rows that cannot be scored; `preflight` reports them, with an `estimate`.
2. `workload` finds what the store lacks; `session` scores it, through `ragas_adapter`,
   for as long as `settling` needs.
3. `requests` gets each of their prompts a reply that `replies` accepts, as `retry` allows.
4. `endpoint`, `user_models` and `local_judge` are the three kinds of judge.

Only `session` and what it uses import RAGAS.
"""
