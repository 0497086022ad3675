"""What a config file can say, and how several are merged."""
