"""Commands under macOS's `sandbox-exec`."""
