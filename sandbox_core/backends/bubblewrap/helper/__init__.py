"""The processes that build and run sandboxes. They decide nothing.

    launcher         one for a session; lives in its user and network namespaces, and only forks
    └─ relay         one for a sandbox; holds its FUSE device, and passes messages to the gate
       └─ init       process 1 of the sandbox; has bubblewrap build it, moves in, and forks commands

Each dies with the one above it, and the kernel ends a sandbox with its process 1. They are forks
of one small interpreter, so a sandbox need not show Python or Sandgate, and nothing here may
import once it has started.
"""
