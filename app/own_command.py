"""The `sandgate` command of this installation, which need not be on PATH."""

import sys

# With -I, nothing is imported from the project's folder.
SANDGATE = (
    sys.executable,
    "-I",
    "-c",
    "import sys; from sandgate_app.cli.main import main; sys.exit(main())",
)
