"""Published claims, read from short forms, sentences, documents and summary tables."""

from ragaskit.readers.claims.sources import Published, read_claims

__all__ = ["Published", "read_claims"]
