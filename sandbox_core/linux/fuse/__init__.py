"""The FUSE core under the gate and the container's view.

It speaks the kernel's protocol itself. With libfuse each held call would occupy a worker thread,
an interrupt would be a flag to poll, and the device would have to be open in this process. Here a
held call is an entry in a table, and no library needs to be installed.
"""
