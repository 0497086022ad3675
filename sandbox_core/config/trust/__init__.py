"""What the user has accepted from a project's files."""
