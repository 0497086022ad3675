"""What a command line will run, as far as that can be known without running it."""
