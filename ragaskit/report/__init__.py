"""The checks' evidence put into words: the Report, single checks and plans."""
