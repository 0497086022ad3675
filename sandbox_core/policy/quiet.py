"""Accesses that tools make in passing. Asking about them would teach people to stop reading."""

import posixpath
import re

from .model import Policy
from .patterns import within
from .types import Decision, Ground, Quiet, Request

# What tools look for in each folder above the one that they run in.
SEARCHED_UPWARDS = frozenset(
    """
    .gitignore .gitattributes .git/info/exclude .ignore .rgignore .fdignore .editorconfig .envrc
    .tool-versions .mise.toml mise.toml .python-version .python-versions .node-version .nvmrc .ruby-version
    pyproject.toml setup.cfg setup.py tox.ini pytest.ini .pytest.ini pytest.toml .pytest.toml conftest.py
    ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8 .pylintrc .isort.cfg .coveragerc
    uv.toml pyrightconfig.json
    package.json package-lock.json .npmrc .yarnrc .yarnrc.yml yarn.lock pnpm-workspace.yaml lerna.json
    tsconfig.json jsconfig.json .browserslistrc browserslist biome.json deno.json deno.jsonc bunfig.toml
    Cargo.toml .cargo/config .cargo/config.toml rust-toolchain rust-toolchain.toml rustfmt.toml .rustfmt.toml
    clippy.toml .clippy.toml go.mod go.work Gemfile .clang-format .clang-tidy .clangd .shellcheckrc
    """.split()  # noqa: SIM905
)
SEARCHED_UPWARDS_STEMS = (
    ".eslintrc",
    "eslint.config.",
    ".prettierrc",
    "prettier.config.",
    ".babelrc",
    "babel.config.",
    ".postcssrc",
    "postcss.config.",
    ".stylelintrc",
    ".mocharc",
)
CACHE_ROOTS = (".cache", "Library/Caches")
# Below the home folder: histories, logs and caches that programs keep, and do without.
INCIDENTAL_WRITES = (
    ".npm/_logs",
    ".npm/_update-notifier-last-checked",
    ".bash_history",
    ".zsh_history",
    ".python_history",
    ".node_repl_history",
    ".sqlite_history",
    ".psql_history",
    ".lesshst",
    ".local/state/lesshst",
    ".viminfo",
    ".wget-hsts",
    ".config/go/telemetry",
    ".cargo/.global-cache",
    ".config/procps",
    ".config/htop",
    ".config/pulse",
    ".config/dconf",
    ".cache/dconf",
    ".cache/fontconfig",
    ".fontconfig",
    ".cache/mesa_shader_cache",
    ".local/share/fish",
    ".local/share/recently-used.xbel",
    ".pki",
    ".local/share/pki",
    ".java/fonts",
)
# Caches of the system, which a program that runs as root would bring up to date.
INCIDENTAL_SYSTEM_WRITES = ("/var/cache/fontconfig", "/var/cache/man", "/var/cache/apt", "/run/mount")
# In the user's runtime folder, wherever that is. Every GTK program makes it.
_DCONF = ("/dconf", "/dconf/user")
# gpg makes a folder for its sockets here, and failing that keeps them in its home.
_GPG_SOCKETS = re.compile(r"(/var)?/run(/gnupg)?/user/[0-9]+/gnupg(/d\.\w+)?")


def is_stripped(policy: Policy, path: str, read: Decision) -> bool:
    """Whether a command gets a copy of this file with no credentials. A rule gives the file itself."""
    hidden = read.quiet is Quiet.ABSENT and read.ground in (Ground.DEFAULT, Ground.SECRET)
    return (hidden or read.ground is Ground.RUNTIME) and policy.files.host.settings.match(path) is not None


def quiet_read(policy: Policy, request: Request) -> Quiet | None:
    path = request.target
    # pip lists /etc for the distribution's name. A package that is built in a cache lists its parents.
    listed_in_passing = path == "/etc" or any(path == f"{policy.home}/{root}" for root in CACHE_ROOTS)
    leads_on = any(path != own and within(own, path) for own in (policy.project, policy.private_temp))
    if listed_in_passing or leads_on:
        return Quiet.FILTERED
    probes = policy.files.host.probes
    if probes.match(path) or (request.written and probes.match(request.written)):
        return Quiet.ABSENT
    return Quiet.ABSENT if _is_searched_upwards(policy.project, path) else None


def quiet_write(policy: Policy, path: str) -> Quiet | None:
    if "/__pycache__/" in path + "/" or _GPG_SOCKETS.fullmatch(path):
        return Quiet.REFUSED
    if path.endswith(_DCONF) or any(within(path, cache) for cache in INCIDENTAL_SYSTEM_WRITES):
        return Quiet.REFUSED
    if within(path, policy.home):
        name = path[len(policy.home) + 1 :]
        # Programs write these through a temporary name, such as `.viminfo.tmp`.
        if name.startswith(INCIDENTAL_WRITES):
            return Quiet.REFUSED
    return None


def _is_searched_upwards(project: str, path: str) -> bool:
    shared = posixpath.commonpath((project, path))
    if shared == project:
        return False
    name = path[len(shared) :].lstrip("/")
    return name in SEARCHED_UPWARDS or ("/" not in name and name.startswith(SEARCHED_UPWARDS_STEMS))
