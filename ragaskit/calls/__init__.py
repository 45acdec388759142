"""Calling a judge or a retriever: one event loop, and one way to retry."""
