"""Starting a helper process: a small interpreter that runs one of our modules."""

import os
import subprocess
import sys

_PACKAGE_PARENT = os.path.abspath(__file__).rsplit(os.sep, __name__.count(".") + 1)[0]


def start_helper(module: str, channel: int) -> "subprocess.Popen[bytes]":
    """Run `module.main()`, with `channel` as its standard input and in a session of its own."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main()"
    return subprocess.Popen(
        # `-I -S` keeps the project folder, the environment and every `.pth` file out of it.
        [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, _PACKAGE_PARENT],
        stdin=channel,
        stdout=subprocess.DEVNULL,
        cwd="/",
        # Each command starts as a copy of it, so it must know no credential.
        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        start_new_session=True,
    )
