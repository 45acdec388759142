"""Published numbers, checked in three steps.

1. `parse` reads claims from documents and typed text. Of the runs it knows only the metrics' names.
2. `link` ties each number to the rows that it means, or leaves it unchecked.
3. `verdicts` compares each number with its rows or, if it has none, examines its digits.

`claim` has the types that pass between the steps.
"""
