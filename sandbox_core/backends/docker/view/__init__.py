"""The project as a FUSE file system that asks the gatekeeper at each call. Linux only.

A bind can protect only names that exist. Through this view the container gets the whole policy:
globs, missing names, prompts that hold the call, and changes that reach running commands.
"""
