"""What the gate and the container's view share: the kernel's FUSE protocol."""
