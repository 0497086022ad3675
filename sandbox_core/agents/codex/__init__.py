"""Codex: a hook before each tool, which also puts each command inside the shell of Sandgate."""
