#!/bin/sh
# Runs the native tests as an ordinary user, by way of as-user.sh. Arguments go to pytest.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
python="$checkout/.venv/bin/python"
[ $# -gt 0 ] || set -- -n 4 --dist worksteal tests/native -m as_user
cd "$checkout"

if [ "$(id -u)" != 0 ]; then
    exec "$python" -m pytest "$@"
fi
exec scripts/as-user.sh sh -ec '
    temp=$(mktemp -d /tmp/sg-XXXXXX)
    trap "rm -rf $temp" EXIT
    "$0" -m pytest -p no:cacheprovider --basetemp "$temp/t" "$@"' "$python" "$@"
