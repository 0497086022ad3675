"""Using the user's ssh and GPG keys on a command's behalf. The keys stay in their agents."""
