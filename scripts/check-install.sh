#!/bin/sh
# Installs Sandgate as users do, outside the checkout, and has an ordinary user do the main job with it.
# Each argument is INSTALLER:SOURCE, where the installer is pipx or uv and the source is wheel, git, or
# no-compiler, which is git on a machine where C cannot be compiled.
# PYTHON picks the interpreter.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
bin="$checkout/.venv/bin"
python=${PYTHON:-$("$bin/python" -c 'import os, sys; print(os.path.realpath(sys.executable))')}
[ $# -gt 0 ] || set -- pipx:wheel uv:git uv:no-compiler

work=$(mktemp -d /tmp/sandgate-install-XXXXXX)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
umask 022

# From what is committed, so that a file which git lacks fails here too.
git clone -q "$checkout" "$work/source"
"$bin/python" -m pip wheel -q --no-deps -w "$work/wheel" "$work/source"
wheel=$(echo "$work"/wheel/*.whl)
"$bin/python" - "$wheel" "$work/source" <<'PYTHON'
import subprocess, sys, sysconfig, zipfile

listed = subprocess.check_output(["git", "ls-files", "app", "sandbox_core"], cwd=sys.argv[2], text=True)
wanted = {"sandgate_" + name if name.startswith("app/") else name for name in listed.splitlines()}
if sys.platform == "linux":
    wanted.add("sandbox_core/linux/guard/native/_compiled" + sysconfig.get_config_var("EXT_SUFFIX"))
    wanted.add("sandbox_core/backends/bubblewrap/helper/_spawn" + sysconfig.get_config_var("EXT_SUFFIX"))
packed = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
if wanted != packed:
    sys.exit(f"The wheel lacks {sorted(wanted - packed)} and should not have {sorted(packed - wanted)}.")
PYTHON

for way in "$@"; do
    home="$work/${way%:*}-${way#*:}"
    source="git+file://$work/source" compiler=${CC:-cc} fast_path=Native
    case "${way#*:}" in
        wheel) source=$wheel ;;
        no-compiler)
            # From a folder of its own, or the installer would use the wheel that it built before.
            git clone -q "$checkout" "$home-source"
            source="$home-source" compiler=/nonexistent/cc fast_path=Python
            ;;
    esac
    case "${way%:*}" in
        pipx)
            CC=$compiler PIPX_HOME="$home" PIPX_BIN_DIR="$home/bin" PIPX_MAN_DIR="$home/man" \
                "$bin/pipx" install -q --python "$python" "$source"
            ;;
        *)
            CC=$compiler UV_TOOL_DIR="$home/tools" UV_TOOL_BIN_DIR="$home/bin" UV_LINK_MODE=copy \
                "$bin/uv" tool install -q --compile-bytecode --python "$python" "$source"
            ;;
    esac
    echo "$way: $("$home/bin/sandgate" --version) on $("$python" --version)"
    if [ "$(uname)" = Linux ]; then
        mkdir -p "$home/user/project"
        (cd "$home/user/project" && HOME="$home/user" "$home/bin/sandgate" doctor || true) |
            grep "Fast path: $fast_path" || { echo "$way: the fast path should be $fast_path." >&2; exit 1; }
    fi
    SANDGATE_TEST_COMMAND="$home/bin/sandgate" \
        SANDGATE_TEST_ALSO_NEEDS=$("$python" -c 'import os, sys; print(os.path.realpath(sys.base_prefix))') \
        "$checkout/scripts/test-as-user.sh" -q tests/native/agents/pi/test_main_job.py
done
