"""The session's socket and life cycle, and the handler of each operation."""
