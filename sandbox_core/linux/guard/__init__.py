"""The guard: holds a command's writes and connections while the policy or the user decides.

A seccomp filter (`filters`) traps the calls, and a `service.Guard` answers them. A command can
change its memory and its descriptors while a call waits, so the guard never checks a path and then
lets the call go on: it copies the arguments once, and makes the call itself on what it checked.
"""
