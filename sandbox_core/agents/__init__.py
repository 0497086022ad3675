"""Bridges to coding agents."""
