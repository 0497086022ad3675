"""The session's messages, and the clients that speak them. See docs/protocol.md."""
