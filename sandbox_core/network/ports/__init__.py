"""Loopback ports: the sandbox's own, the host's, and the ways between them."""
