"""Writing, masking and reading the audit log."""
