"""The gate: a FUSE mirror of the host that holds a read while the user decides, then serves it.

It speaks the kernel's protocol itself. With libfuse each held call would occupy a worker thread,
an interrupt would be a flag to poll, and the device would have to be open in this process. Here a
held call is an entry in a table, and no library or setuid helper needs to be installed.

Each sandbox has a gate of its own, so a request always belongs to one command's gatekeeper, and
nothing that the kernel cached for one policy is shown under another.
"""
