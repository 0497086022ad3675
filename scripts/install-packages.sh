#!/bin/sh
# Installs the system packages that a make target needs, and only those that are missing.
set -eu

# Each entry is PROGRAM_OR_FILE:DEBIAN_PACKAGE.
run="bwrap:bubblewrap fusermount3:fuse3 rg:ripgrep"
case "$1" in
    venv) wanted="/nonexistent:python3-venv" ;;
    run) wanted="$run" ;;
    test)
        wanted="$run git:git gcc:build-essential curl:curl tmux:tmux ps:procps zsh:zsh fish:fish
            /usr/bin/python3:python3 openssl:openssl ssh:openssh-client /usr/sbin/sshd:openssh-server
            dockerd:docker.io busybox:busybox-static lsof:lsof javac:default-jdk-headless
            /usr/lib/python3.11/test/test_os.py:libpython3.11-testsuite ss:iproute2 chromium:chromium
            /usr/share/doc/postgresql:postgresql lowntfs-3g:ntfs-3g
            gpg:gpg gpg-agent:gpg-agent /usr/share/doc/libnss-wrapper:libnss-wrapper
            git-lfs:git-lfs gh:gh wget:wget"
        ;;
    bench) wanted="socat:socat" ;;
    day)
        wanted="mvn:maven /usr/share/doc/libmaven-compiler-plugin-java:libmaven-compiler-plugin-java
            /usr/share/doc/libmaven-resources-plugin-java:libmaven-resources-plugin-java
            /usr/share/maven-repo/org/junit/junit-bom:junit5
            /usr/share/doc/postgresql:postgresql man:man-db /usr/bin/pre-commit:pre-commit
            /usr/lib/python3.11/ensurepip:python3-venv ip:iproute2 chromium:chromium cmake:cmake"
        ;;
    screenshots)
        wanted="chromium:chromium /usr/share/fonts/truetype/firacode:fonts-firacode
            /usr/share/fonts/truetype/dejavu:fonts-dejavu-core fdfind:fd-find"
        ;;
    *) echo "usage: $0 venv|run|test|bench|day|screenshots" >&2; exit 2 ;;
esac
[ "$(uname)" = Linux ] || wanted="rg:ripgrep"

PATH="$PATH:/usr/sbin:/sbin"
missing=""
for entry in $wanted; do
    needed="${entry%%:*}"
    case "$needed" in
        /*) [ -e "$needed" ] && continue ;;
        *) command -v "$needed" >/dev/null && continue ;;
    esac
    missing="$missing ${entry#*:}"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these with your package manager (Debian's names):$missing" >&2
    exit 1
fi
echo "Installing:$missing"
as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo"
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
