"""The retrieval ruler, and collecting rows from a live system."""
