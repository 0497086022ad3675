"""Accepting, dialling and carrying connections. Nothing here decides."""
