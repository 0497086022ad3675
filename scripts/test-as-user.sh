#!/bin/sh
# Runs the native tests as an ordinary user, by way of as-user.sh. Arguments go to pytest.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
python="$checkout/.venv/bin/python"
# Starting a container engine and mounting NTFS need root. The tests of the agent and the panel, and the
# long kill and load tests, gain nothing here.
[ $# -gt 0 ] || set -- -n 4 --dist worksteal tests/native -k "not docker" \
    --ignore tests/native/backends/docker --ignore tests/native/agents --ignore tests/native/app/panel \
    --ignore tests/native/faults/test_kills.py --ignore tests/native/faults/test_load.py \
    --ignore tests/native/session/test_caseless_volume.py
cd "$checkout"

if [ "$(id -u)" != 0 ]; then
    exec "$python" -m pytest "$@"
fi
exec scripts/as-user.sh sh -ec '
    temp=$(mktemp -d /tmp/sg-XXXXXX)
    trap "rm -rf $temp" EXIT
    "$0" -m pytest -p no:cacheprovider --basetemp "$temp/t" "$@"' "$python" "$@"
