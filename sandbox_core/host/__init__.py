"""What Sandgate learns by looking at this machine."""
