"""The kinds of judge: a server, the user's own model, or the local one. None of them retries."""
