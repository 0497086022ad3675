#!/bin/sh
# Runs a command in the checkout as an ordinary user, from a root shell such as CI's.
# Whatever it takes to let that user in happens in a private mount namespace, so no permission on
# the machine changes. SANDGATE_TEST_ALSO_NEEDS names one more folder to make reachable.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
python="$checkout/.venv/bin/python"
# Not `nobody`: inside a user namespace, every other user's files seem to belong to that one.
uid=${SANDGATE_TEST_UID:-61234}
cd "$checkout"

if [ "$(id -u)" != 0 ]; then
    exec "$@"
fi
if [ -z "${SANDGATE_TEST_SCRATCH:-}" ]; then
    scratch=$(mktemp -d /tmp/sandgate-user-XXXXXX)
    # In this namespace nothing is mounted there, so it is empty.
    trap 'rmdir "$scratch"' EXIT
    SANDGATE_TEST_SCRATCH=$scratch unshare --mount --propagation private sh "$checkout/scripts/as-user.sh" "$@"
    exit
fi

scratch=$SANDGATE_TEST_SCRATCH
mount -t tmpfs -o mode=755 scratch "$scratch"

# A folder such as /root closes the way to an interpreter in it. Put an open one in its place,
# with only the folders that the tests need.
needed=$(printf '%s\n' "$checkout" "$("$python" -c 'import os, sys; print(os.path.realpath(sys.base_prefix))')")
if [ -e .tools/bin/node ]; then
    needed=$(printf '%s\n%s\n' "$needed" "$(dirname "$(dirname "$(realpath .tools/bin/node)")")")
fi
if [ -n "${SANDGATE_TEST_ALSO_NEEDS:-}" ]; then
    needed=$(printf '%s\n%s\n' "$needed" "$(realpath "$SANDGATE_TEST_ALSO_NEEDS")")
fi
mkdir "$scratch/real"
mount --rbind / "$scratch/real"
chmod 700 "$scratch"
printf '%s\n' "$needed" | while read -r folder; do
    way=$folder closed=
    while way=$(dirname "$way") && [ "$way" != / ]; do
        [ ! -e "$way" ] || [ -n "$(find "$way" -maxdepth 0 -perm -o+x)" ] || closed=$way
    done
    [ -z "$closed" ] || mount -t tmpfs -o mode=755 open "$closed"
    if [ ! -e "$folder" ]; then
        (umask 022 && mkdir -p "$folder")
        mount --rbind "$scratch/real$folder" "$folder"
    fi
done
umount --lazy "$scratch/real"
chmod 755 "$scratch"

if [ -c /dev/fuse ]; then
    mknod -m 666 "$scratch/fuse" c 10 229
    mount --bind "$scratch/fuse" /dev/fuse
fi

# git and ssh want the user to have a name.
install -d -m 700 -o "$uid" -g "$uid" "$scratch/home"
{ cat /etc/passwd; echo "sandgate-test:x:$uid:$uid::$scratch/home:/bin/sh"; } >"$scratch/passwd"
{ cat /etc/group; echo "sandgate-test:x:$uid:"; } >"$scratch/group"
chmod 644 "$scratch/passwd" "$scratch/group"
mount --bind "$scratch/passwd" /etc/passwd
mount --bind "$scratch/group" /etc/group

cd "$checkout"
export HOME="$scratch/home" USER=sandgate-test LOGNAME=sandgate-test PYTHONDONTWRITEBYTECODE=1
export HYPOTHESIS_STORAGE_DIRECTORY="$scratch/home/hypothesis"
setpriv --reuid "$uid" --regid "$uid" --clear-groups --inh-caps -all "$@"
