#!/bin/sh
# Installs the real tools that the tests and `make bench ARGS=day` work with. Debian's go where it puts them.
# Those that it lacks, or has only in old versions, come from conda-forge and are linked in FOLDER/bin.
set -eu
scripts=$(dirname "$0")
folder=${1:-${SANDGATE_TOOLCHAINS:-$PWD/.tools/toolchains}}

"$scripts/install-packages.sh" day

# Only these are linked: the environments also have a compiler and libraries that would hide the system's.
programs="node npm npx uv pnpm yarn bun cargo rustc rustdoc go gofmt gradle"
complete=true
for program in $programs; do
    [ -x "$folder/bin/$program" ] || complete=false
done
! $complete || exit 0

if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, or put these programs in $folder/bin yourself: $programs" >&2
    exit 1
fi
echo "Installing toolchains in $folder"
umask 022
mkdir -p "$folder/bin"
folder=$(cd "$folder" && pwd -P)
create() {
    name=$1
    shift
    # With -q it would not say why it failed.
    said=$(micromamba create -y -p "$folder/$name" --override-channels -c conda-forge "$@" 2>&1) ||
        { echo "$said" >&2; exit 1; }
    for program in $programs; do
        [ ! -x "$folder/$name/bin/$program" ] || ln -sf "../$name/bin/$program" "$folder/bin/$program"
    done
}
# Apart, since their builds need different versions of the same libraries.
create node 'nodejs>=22.21,<23' 'pnpm>=10' 'yarn>=4'
create bun bun
create uv uv
create rust rust
create go go-nocgo
create gradle gradle
