"""Who is connected to the session."""
