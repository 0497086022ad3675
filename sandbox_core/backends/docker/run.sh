#!/bin/sh
# run.sh TAG MARK STREAMS FOLDER UMASK PROGRAM [ARGUMENT...]
#
# The tag is a hard limit on resident memory, which Linux ignores, every child inherits and none can
# raise. It shows whose a process is even after setsid and env -i.
ulimit -m "$1" || exit 125
tag=$(($1 * 1024)) mark=$2 streams=$3 folder=$4
umask "$5"
shift 5

if [ "$streams" = terminal ]; then
    cd "$folder" || exit 126
    exec "$@"
fi

# The engine says neither when a command began nor, while its jobs hold the pipes, when it ended.
say() {
    printf '\377%s%03d' "$mark" "$1"
    printf '\377%s%03d' "$mark" "$1" >&3
}

exec 3>&2 2>/dev/null
trap : HUP INT QUIT TERM USR1 USR2 ALRM PIPE
(
    say 0
    if [ "$streams" = merged ]; then exec 2>&1 3>&-; else exec 2>&3 3>&-; fi
    cd "$folder" || exit 126
    exec "$@"
)
say $?

# Background jobs keep their output only while this script lives.
while set -- /proc/[0-9]*/limits && [ "$(grep -ls " $tag " "$@")" != "/proc/$$/limits" ]; do
    sleep 1
done
