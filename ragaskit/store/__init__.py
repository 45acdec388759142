"""The SQLite file in which a run keeps its replies and scores."""

from ragaskit.store.database import StoreError, is_store
from ragaskit.store.reading import read_study

__all__ = ["StoreError", "is_store", "read_study"]
