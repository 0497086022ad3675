"""The only way out of a sandbox: a proxy that holds each new host until it is allowed."""
