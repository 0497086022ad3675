"""What every feature shares: the link to the session, the key delay and the undo history."""
