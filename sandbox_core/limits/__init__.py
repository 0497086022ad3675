"""Limits on the memory and the processes of one command, with all that it started.

    limiter     chooses the way, and watches each command
    delegation  finds a cgroup in which ours may be made      cgroup      is one command's
    meter       measures where there is no cgroup             group_meter does so on macOS

Linux's meters are in `linux/meters`.
The address space is never limited: Node and Java reserve far more of it than they use.
"""
