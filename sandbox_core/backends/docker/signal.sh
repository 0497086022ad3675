#!/bin/sh
# signal.sh SIGNAL LOWEST HIGHEST [SPARED...]
#
# Signals the processes whose tag (see run.sh) is in the range and not spared, and prints their ids.
signal=$1 lowest=$2 highest=$3
shift 3
spared=" $* "

grep -s '^Max resident set' /proc/[0-9]*/limits | while read -r file _ _ _ bytes _; do
    case $bytes in *[!0-9]*) continue ;; esac
    tag=$((bytes / 1024))
    case $spared in *" $tag "*) continue ;; esac
    if [ "$tag" -ge "$lowest" ] && [ "$tag" -le "$highest" ]; then
        pid=${file#/proc/}
        kill -s "$signal" "${pid%%/*}" 2>/dev/null && echo "${pid%%/*}"
    fi
done
exit 0
