"""OpenCode: a plugin that takes over its file tools, and a shell."""
