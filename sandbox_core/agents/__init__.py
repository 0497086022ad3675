"""Coding agents, behind the one interface of `base.py`. `sandgate run` loads this, so it imports nothing."""

# Each is a package here, whose `agent` module has an `AGENT`. It is also its program and its subcommand.
NAMES = ("pi", "claude", "codex", "gemini", "opencode")
