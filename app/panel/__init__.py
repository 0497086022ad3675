"""The panel. Each feature has a folder, and the modules here put them together."""
