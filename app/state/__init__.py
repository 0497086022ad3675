"""What the panel remembers and works out. Nothing here draws."""
