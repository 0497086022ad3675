"""The variables that send a command's programs through the proxy."""

import shlex
from base64 import b64encode
from collections.abc import Mapping

from . import node_warning

_PROXY_NAMES = ("http_proxy", "https_proxy", "all_proxy")
# These win over the usual names, so the user's values must not stay in place.
_TOOL_PROXY_NAMES = frozenset(
    {"npm_config_proxy", "npm_config_https_proxy", "pip_proxy", "cargo_http_proxy", "grpc_proxy"}
)
_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"

# ssh's ProxyCommand. It needs only bash and cat, so no file of Sandgate's has to be visible inside.
# `read` takes one byte at a time from a socket, and so leaves the server's banner for `cat`.
_TUNNEL = (
    'case $1 in *:*) target="[$1]:$2";; *) target="$1:$2";; esac; '
    'exec 3<>"/dev/tcp/127.0.0.1/${SANDGATE_TUNNEL_LOGIN%% *}" || exit; '
    "printf 'CONNECT %s HTTP/1.0\\r\\nProxy-Authorization: Basic %s\\r\\n\\r\\n' "
    '"$target" "${SANDGATE_TUNNEL_LOGIN#* }" >&3; '
    "read -r _ status reason <&3; "
    '[ "$status" = 200 ] || { echo "${reason%?}" >&2; exit 1; }; '
    "read -r _ <&3; "
    "exec 4<&0; cat <&4 >&3 2>/dev/null & exec cat <&3 2>/dev/null"
)
_PROXY_COMMAND = 'bash --norc -c "$SANDGATE_TUNNEL" sandgate %h %p'
# GIT_SSH_COMMAND hides core.sshCommand and GIT_SSH, where people name the key for a repository.
# Sharing a connection, or adding to known_hosts in passing, would ask for more of ~/.ssh.
_GIT_SSH = (
    "own=${SANDGATE_GIT_SSH:-$(git config core.sshCommand || echo '\"${GIT_SSH:-ssh}\"')}; "
    'set -- -o "ProxyCommand=$SANDGATE_SSH_PROXY" -o ControlPath=none -o UpdateHostKeys=no '
    '${SANDGATE_SSH_AGENT:+-o "IdentityAgent=$SANDGATE_SSH_AGENT"} "$@"; eval "$own" \'"$@"\''
)
_GIT_SSH_COMMAND = shlex.join(["sh", "-c", _GIT_SSH, "ssh"])


def proxy_environment(
    env: Mapping[str, str], port: int, secret: str, *, direct_loopback: bool
) -> dict[str, str]:
    """With `direct_loopback`, a guard judges connections to localhost, so they need no proxy."""
    login = f"sandgate:{secret}"
    url = f"http://{login}@127.0.0.1:{port}"
    no_proxy = _LOOPBACK if direct_loopback else ""
    # ALL_PROXY is HTTP too: httpx refuses to start if it names SOCKS and an optional package is missing.
    made = {spelling: url for name in _PROXY_NAMES for spelling in (name, name.upper())}
    for name in env:
        if name.lower() in _TOOL_PROXY_NAMES:
            made[name] = url
        elif name.lower() == "npm_config_noproxy":
            made[name] = no_proxy
        elif name.lower() == "ftp_proxy":
            made[name] = ""  # The proxy fetches no FTP, and the user's own may hold a password.
    if env.get("GIT_SSH_COMMAND") not in (None, _GIT_SSH_COMMAND):
        made["SANDGATE_GIT_SSH"] = env["GIT_SSH_COMMAND"]
    if node_warning.needs_quieting(env.get("PATH", "")):
        made["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {node_warning.QUIET_OPTION}".lstrip()
    # git would hand the proxy's password to each credential helper. An empty name clears their list.
    no_helper = f"'credential.http://127.0.0.1:{port}.helper='"
    made["GIT_CONFIG_PARAMETERS"] = f"{env.get('GIT_CONFIG_PARAMETERS', '')} {no_helper}".lstrip()
    return made | {
        "no_proxy": no_proxy,
        "NO_PROXY": no_proxy,
        "NODE_USE_ENV_PROXY": "1",
        # Since version 2, yarn ignores the usual names.
        "YARN_HTTP_PROXY": url,
        "YARN_HTTPS_PROXY": url,
        # Otherwise git first tries without the password.
        "GIT_HTTP_PROXY_AUTHMETHOD": "basic",
        "GIT_SSH_COMMAND": _GIT_SSH_COMMAND,
        "GIT_SSH_VARIANT": env.get("GIT_SSH_VARIANT", "ssh"),
        "SANDGATE_SOCKS_PROXY": f"socks5h://{login}@127.0.0.1:{port}",
        "SANDGATE_SSH_PROXY": _PROXY_COMMAND,
        "SANDGATE_TUNNEL": _TUNNEL,
        "SANDGATE_TUNNEL_LOGIN": f"{port} {b64encode(login.encode()).decode()}",
    }
