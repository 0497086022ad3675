"""How git and Git LFS come to trust the session's authorities, which may be made while they run."""

import os
import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..host.git_repository import claimed_repository, small_text
from .certificates import USUAL_BUNDLES, Certificates, file_name_for, system_bundle
from .git_helper import UserConfig

_FOLDER = "git"
_HTTPS_HOST = re.compile(r"https://(?:[^/@\s]{0,200}@)?((?:[a-z0-9-]{1,63}\.){0,6}[a-z0-9-]{1,63})[:/]")
_MAX_LFS_HOSTS = 16


@dataclass(frozen=True)
class UserTrust:
    """Where the user's git finds its authorities outside the sandbox."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    # The list for an address that has no file of its own. None if a variable names one for them all.
    system: str | None

    @classmethod
    def of(cls, config: UserConfig, env: Mapping[str, str]) -> "UserTrust":
        file, folder = env.get("GIT_SSL_CAINFO"), env.get("GIT_SSL_CAPATH")
        return cls(
            (file,) if file else tuple(config.paths("sslcainfo")),
            (folder,) if folder else tuple(config.paths("sslcapath")),
            None if file else env.get("SSL_CERT_FILE") or system_bundle(),
        )


class GitTrust:
    """git trusts a file and a folder. Git LFS trusts only the file if one is named, or else the folder."""

    def __init__(self, certificates: Certificates) -> None:
        self._certificates = certificates
        self._lock = threading.Lock()
        self._hosts: set[str] = set()

    def variables(self, user: UserTrust, hosts: Iterable[str]) -> dict[str, str]:
        """Call it again to add a host: git reads both places anew for each connection."""
        store, files = self._certificates, (*user.files, user.system)
        with self._lock:
            self._hosts.update(hosts)
            made = {"GIT_SSL_CAPATH": self._folder(user)}
            # The variable would override a repository's own setting, so it is set only where it must be.
            if any(files) and (user.files or not any(map(os.path.isfile, USUAL_BUNDLES))):
                name = file_name_for(ascii(files).encode())
                made["GIT_SSL_CAINFO"] = store.point(name, store.bundle(files, self._hosts))
            return made

    def _folder(self, user: UserTrust) -> str:
        store = self._certificates
        for root in map(store.root, self._hosts):
            store.put(_FOLDER, root.file_name, root.pem)
        for folder in user.folders:
            for name in os.listdir(folder) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():
                store.copy(_FOLDER, name, f"{folder}/{name}")
        if self._hosts and user.system and not user.files:
            store.copy(_FOLDER, file_name_for(os.fsencode(user.system)), user.system)
        return store.folder(_FOLDER)


def lfs_hosts(cwd: str) -> list[str]:
    """Git LFS reads its list before it asks for a login, so these need their authority from the start."""
    repository = claimed_repository(cwd)
    if repository is None or not os.path.isdir(f"{repository.common_folder}/lfs"):
        return []
    files = (f"{repository.common_folder}/config", f"{repository.work_tree}/.lfsconfig")
    found = (host for file in files for host in _HTTPS_HOST.findall(small_text(file).lower()))
    return list(dict.fromkeys(found))[:_MAX_LFS_HOSTS]
