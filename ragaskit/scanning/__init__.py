"""Auditing a whole repository: its results, its documents and its history."""
