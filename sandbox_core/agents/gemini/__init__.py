"""Gemini CLI: a hook before each tool, and a policy that lets no command run without it."""
