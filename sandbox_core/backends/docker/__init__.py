"""Commands and file tools in a Docker container."""
