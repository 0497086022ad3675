"""The exit statuses that mean the same for every subcommand."""

BAD_USAGE = 2
TIMED_OUT = 124
FAILED = 125
INTERRUPTED = 130
PIPE_CLOSED = 141
