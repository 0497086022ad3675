"""The release. It stands apart so that the hot path need not read package metadata."""

RELEASE = "0.1.0"
