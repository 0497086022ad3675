"""The tools that the session carries out for pi."""
