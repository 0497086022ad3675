#!/bin/sh
# Runs the guard's tests with its C code under the address and undefined-behaviour sanitisers.
# They run on a copy, so the checkout keeps its usual build. Arguments go to pytest.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
guard=tests/native/linux/guard
[ $# -gt 0 ] || set -- -k "not python" tests/unit/linux/guard/test_clearance.py \
    $guard/test_fast_path.py $guard/test_rules.py $guard/test_fidelity.py $guard/test_between_commands.py \
    $guard/test_recorded_calls.py

copy=$(mktemp -d /tmp/sandgate-sanitised-XXXXXX)
trap 'rm -rf "$copy"' EXIT
cd "$checkout"
cp -R pyproject.toml sandbox_core tests "$copy"
ln -s "$checkout/.tools" "$copy/.tools"
cd "$copy"
native=sandbox_core/linux/guard/native
rm -f $native/*.so
gcc -std=gnu11 -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -shared -fPIC \
    $native/*.c -o $native/_compiled.so

# The guards are threads of pytest's own process, so its children need no sanitiser. A report ends
# that process, and would be lost if pytest captured its descriptors. Python itself leaks at exit.
LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
    SANDGATE_REQUIRE_NATIVE=1 "$checkout/.venv/bin/python" -c '
import os, sys, pytest
from sandbox_core.linux.guard.native import library

assert library.load({})._name.startswith(os.getcwd()), "This is not the sanitised build."
del os.environ["LD_PRELOAD"], os.environ["PYTHONMALLOC"]
sys.exit(pytest.main(["-q", "--capture=sys", *sys.argv[1:]]))' "$@"
