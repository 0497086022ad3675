"""What each command changed, and how to put it back. docs/changes.md has the store's format.

recorder  stands around each call that changes a file, and writes the `journal`
replay    folds a journal into one entry for each path      store    keeps those, and the old content
plan      says what an undo would do, and what forbids it   restore  does it
recovery  seals what a kill left open                       worker   is the session's thread
history   is all of that for one project                   outline  shortens a plan for reading
"""
