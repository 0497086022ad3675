"""What every feature shares: the link to the session, and the undo history."""
