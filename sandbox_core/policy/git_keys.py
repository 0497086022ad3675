"""The settings that a command may put in a repository's config unasked. None makes git run anything."""

import re

# A key with `*` for its subsection, and the values that it may have. ADDRESS and WORK_TREE need more.
ADDRESS, WORK_TREE, _ANY = "address", "work tree", ".*"
_TABLE = {
    _ANY: """
        user.name user.email user.useconfigonly author.name author.email committer.name committer.email
        branch.*.merge branch.*.rebase branch.*.description branch.autosetupmerge branch.autosetuprebase
        pull.rebase pull.ff merge.ff rebase.autostash fetch.prune init.defaultbranch
        push.default push.autosetupremote push.followtags
        remote.*.fetch remote.*.prune remote.*.promisor remote.*.partialclonefilter
        core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks
        core.ignorecase core.precomposeunicode core.autocrlf core.eol
        core.sparsecheckout core.sparsecheckoutcone index.sparse
        extensions.worktreeconfig extensions.objectformat extensions.relativeworktrees
        submodule.active submodule.*.active submodule.*.branch
        lfs.repositoryformatversion lfs.*.access lfs.*.locksverify
    """,
    "files|reftable": "extensions.refstorage",
    "--(no-)?tags": "remote.*.tagopt",
    # `!` starts a command.
    "checkout|rebase|merge|none": "submodule.*.update",
    ADDRESS: """
        remote.*.url remote.*.pushurl submodule.*.url
        branch.*.remote branch.*.pushremote remote.pushdefault extensions.partialclone
    """,
    WORK_TREE: "core.worktree",
}
_VALUES = {key: values for values, keys in _TABLE.items() for key in keys.split()}

# Neither the user nor the host may start with a dash, also once it is decoded: ssh would see an option.
_HOST = r"(\w[\w.-]*|\[[0-9a-f:.]+\])"
_NETWORK_ADDRESS = re.compile(
    rf"https?://([^/\s@]+@)?{_HOST}(:\d+)?(/\S*)?"
    rf"|(ssh|git|git\+ssh|ssh\+git)://(\w[\w.+-]*@)?{_HOST}(:\d*)?/.*"
    rf"|(\w[\w.+-]*@)?{_HOST}:(?![:-]|//).*",
    re.IGNORECASE | re.ASCII,
)


def general(key: str) -> str:
    """`branch.main.merge` is a `branch.*.merge`."""
    section, *subsection, name = key.split(".") if "." in key else ("", key)
    return f"{section}.*.{name}" if subsection else key


def harmless_values(key: str) -> str | None:
    """A regular expression, ADDRESS or WORK_TREE. None if the key is not on the list."""
    # git takes the name of a remote that has no address for one.
    if key.startswith("remote.") and re.search(r"^remote\.-|:", key):
        return None
    return _VALUES.get(general(key))


def may_remove(key: str) -> bool:
    """Deleting a branch or a remote also takes away what other tools noted about it."""
    return general(key) in _VALUES or general(key).startswith(("branch.*.", "remote.*.", "submodule.*."))


def is_network_address(text: str) -> bool:
    """Not `ext::…` or `other://…`, for which git runs a helper."""
    return text.isprintable() and _NETWORK_ADDRESS.fullmatch(text) is not None


def local_address(text: str) -> str | None:
    """The path, if git would look for this address on disk."""
    path = text.removeprefix("file://") if text.startswith("file:///") and "%" not in text else text
    is_path = path.isprintable() and path[:1] not in ("", "-") and ":" not in path.partition("/")[0]
    return path if is_path else None
