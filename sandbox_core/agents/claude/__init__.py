"""Claude Code: a hook before each tool, and a prefix around each shell."""
