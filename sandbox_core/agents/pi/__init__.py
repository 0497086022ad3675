"""The bridge to pi, and its launcher."""
