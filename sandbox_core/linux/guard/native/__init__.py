"""The guard's fast path in C. It is built at install time if there is a compiler, and is never needed.

loop.c       takes trapped calls                  calls.c     makes the plain ones
clearance.c  matches a path against the tables    callers.c   looks into the calling thread
library      loads it, and mirrors its types      tables      gives it a policy's tables

`../native_receiver.py` tells it which folders are cleared.
"""
