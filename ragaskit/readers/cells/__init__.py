"""What a cell holds: text, a score or a list of texts."""
