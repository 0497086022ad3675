"""The views, and the parts that they share."""
