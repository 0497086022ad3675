#!/bin/sh
# Agents write for bash, which an image of the user's own may lack.
if command -v bash >/dev/null; then exec bash "$@"; fi
exec /bin/sh "$@"
