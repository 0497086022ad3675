"""What each command changed: its files, their diffs, and undoing them."""
