"""A day of ordinary work with real tools, replayed without a sandbox and in Sandgate."""
