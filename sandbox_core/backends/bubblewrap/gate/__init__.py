"""The gate: a FUSE mirror of the host that holds a read while the user decides, then serves it.

Each sandbox has a gate of its own, so a request always belongs to one command's gatekeeper, and
nothing that the kernel cached for one policy is shown under another.
"""
