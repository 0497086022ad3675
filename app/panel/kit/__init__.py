"""Rows, choices, dialogs, inputs and themes. Nothing here is a feature of its own."""
