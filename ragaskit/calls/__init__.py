"""Calling a judge or a retriever: one event loop, one HTTP client, one way to retry, no leaks."""
