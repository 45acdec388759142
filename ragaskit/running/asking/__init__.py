"""Getting a metric its replies and embeddings: stored, shared, or asked for and checked."""
