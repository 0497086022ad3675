"""The processes that build and run sandboxes. They decide nothing.

    launcher         one for a session; lives in its user and network namespaces, and only forks
    ├─ keeper        process 1 of the session's PID namespace; adopts orphans, and ends a sandbox's processes
    └─ relay         one for a sandbox; holds its FUSE device, and passes messages to the gate
       └─ init       has bubblewrap build the sandbox, moves in, and forks commands into that namespace

Each dies with the one above it, and the kernel ends every command with the keeper. They are forks
of one small interpreter, so a sandbox need not show Python or Sandgate, and nothing here may
import once it has started.
"""
