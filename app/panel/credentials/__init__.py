"""The credentials that the session uses on commands' behalf."""
