"""Sandgate as a library."""
