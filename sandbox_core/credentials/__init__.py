"""Tokens and logins that commands use through the proxy, and never hold."""
