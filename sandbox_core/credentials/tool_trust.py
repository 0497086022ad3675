"""Whom one command's tools trust: the user's own authorities, and the session's as well."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from ..host.requests import path_request
from ..host.settings_files import read_settings, settings_format
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.quiet import is_stripped
from ..policy.types import Action
from .certificates import system_bundle
from .git_helper import UserConfig
from .git_trust import UserTrust, lfs_hosts
from .vault import Vault

# Each replaces the system's list, so its bundle holds that list too.
BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
    "HTTPLIB2_CA_CERTS",
)
# Each adds to a list that is built in.
EXTRA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
# The setting that names a tool's authorities, by the variables that override it.
_SETTINGS = {"cafile": ("npm_config_cafile",), "cert": ("PIP_CERT", "REQUESTS_CA_BUNDLE")}
_WGETRC = "/etc/wgetrc"


class ToolTrust:
    """`env` is the user's own."""

    def __init__(
        self, vault: Vault, policy: Policy, env: Mapping[str, str], cwd: str, git: UserConfig
    ) -> None:
        self._vault, self._policy, self._env, self._cwd = vault, policy, env, cwd
        self._has_helper = bool(git.helper_keys)
        self._git = UserTrust.of(git, env)

    def variables(self, hosts: Sequence[str]) -> dict[str, str]:
        early = lfs_hosts(self._cwd) if self._has_helper else []
        made = self._vault.git_trust.variables(self._git, [*hosts, *early])
        return made | self._bundles(hosts) | self._for_wget(hosts) if hosts else made

    def add_for_git(self, host: str) -> None:
        self._vault.git_trust.variables(self._git, [host])

    def places(self) -> list[str]:
        """The files and folders in which the user keeps authorities."""
        names = (*BUNDLE_VARIABLES, *EXTRA_VARIABLES, "SSL_CERT_DIR")
        places = [place for name in names for place in self._env.get(name, "").split(os.pathsep)]
        places += [*self._git.files, *self._git.folders, *self._in_settings.values()]
        return [os.path.join(self._cwd, place) for place in places if place]

    def _bundles(self, hosts: Sequence[str]) -> dict[str, str]:
        usual = self._env.get("SSL_CERT_FILE") or system_bundle()
        made = {}
        for name in dict.fromkeys((*BUNDLE_VARIABLES, *EXTRA_VARIABLES, *self._in_settings)):
            own = self._env.get(name) or (usual if name in BUNDLE_VARIABLES else None)
            made[name] = self._vault.certificates.bundle([own, self._in_settings.get(name)], hosts)
        return made

    def _for_wget(self, hosts: Sequence[str]) -> dict[str, str]:
        """Built with GnuTLS, it takes an authority from its settings and from no variable."""
        if "SYSTEM_WGETRC" in self._env:
            return {}
        store = self._vault.certificates
        text = f"ca_certificate = {store.bundle((), hosts)}\n"
        decision = decide(self._policy, path_request(Action.READ, _WGETRC))
        if decision.allowed or is_stripped(self._policy, _WGETRC, decision):
            with contextlib.suppress(OSError, ValueError):
                text += read_settings(_WGETRC, settings_format(_WGETRC)).text
        return {"SYSTEM_WGETRC": store.save(os.fsencode(text))}

    @cached_property
    def _in_settings(self) -> dict[str, str]:
        """The file that a tool's settings name, by the variable that would override it."""
        found = {name: value for name, value in self._env.items() if name.lower() == "npm_config_cafile"}
        for rule in self._policy.files.host.settings:
            if rule.note == "npmrc" or rule.anchor.endswith("/pip.conf"):
                with contextlib.suppress(OSError, ValueError):
                    values = read_settings(rule.anchor, rule.note).values
                    for key in values.keys() & _SETTINGS.keys():
                        found = dict.fromkeys(_SETTINGS[key], values[key]) | found
        return found
