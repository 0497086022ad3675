"""The panel and the command line. Policy and enforcement live in `sandbox_core`."""
