"""The one way from a `Command` to a running program, for every native backend and for no sandbox at all.

    order        in the session: checks a command, and encodes it with its resource limits
    interpreter  in the session: starts a helper process
    child        in a helper process: carries an order out, and becomes the command
    terminal     in a helper process: leads the session of a command that has a terminal
    starter      the helper process that does nothing else, for `direct`

Python cannot safely run code between fork and exec in a threaded process, so the session never
does the last steps itself. All of this loads on macOS.
"""
