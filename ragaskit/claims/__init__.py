"""Published claims: read from documents, linked to runs, and given verdicts."""
