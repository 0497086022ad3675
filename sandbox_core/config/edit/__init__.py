"""Changing config files."""
