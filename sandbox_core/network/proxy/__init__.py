"""The HTTP and SOCKS5 proxy."""
