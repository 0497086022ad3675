"""Rows, choices, dialogs, inputs and themes. Features are built of these, and nothing here knows one."""
