"""The scorecards over HTTP: an API, and a portal for browsers. Needs the `server` extra."""
