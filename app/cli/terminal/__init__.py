"""`sandgate run` on a terminal: the command's own pty, and prompts when no panel is open."""
