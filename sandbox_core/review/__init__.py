"""Automatic review of requests by a model."""
