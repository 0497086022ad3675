"""Limits on the memory and the processes of one command, with all that it started.

    limiter     chooses the way, and watches each command
    delegation  finds a cgroup in which ours may be made      cgroup      is one command's
    meter       measures where there is no cgroup             proc_meter  on Linux; group_meter elsewhere

The address space is never limited: Node and Java reserve far more of it than they use.
"""
