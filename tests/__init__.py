"""A regular package, so that one named `tests` in the environment cannot hide these helpers."""
