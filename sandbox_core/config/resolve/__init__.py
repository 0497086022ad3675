"""From the files and flags to a `Policy`."""
