"""The prompt: a held request, and the user's answer."""
