"""Evaluates a Seatbelt profile as public sources say that macOS does. It knows only what we emit."""

import os
import re

_TOKEN = re.compile(r'\s*(?:([()])|#?"([^"\\]*)"|([\w*.-]+))')
# POSIX without the extensions that Seatbelt lacks: no `(?`, no `\d`, no counts, no lazy repeats.
_PLAIN_REGEX = re.compile(
    r"\^(?:\\[\\.^$*+?()\[\]{}|]|\[\^?[^\]\\]+\]|\((?![?*+|)])|[^\\\[\]{}(^])*", re.DOTALL
)
OPERATIONS = frozenset(
    """
    default file-read* file-read-data file-read-metadata file-test-existence file-map-executable file-write*
    file-write-data file-write-create file-write-unlink file-link file-clone file-ioctl process-exec
    process-fork process-info* signal nvram* system-fcntl system-socket ipc-posix-sem pseudo-tty iokit-open
    sysctl-read sysctl-write mach-lookup network-outbound network-bind network-inbound
    ipc-posix-shm* ipc-posix-shm-read-data user-preference-read
    """.split()  # noqa: SIM905
)
_NOT_ABOUT_PATHS = frozenset(
    """
    fcntl-command target socket-domain socket-protocol iokit-registry-entry-class sysctl-name
    sysctl-name-prefix global-name extension control-name ipc-posix-name ipc-posix-name-prefix
    preference-domain
    """.split()  # noqa: SIM905
)


def parse(text):
    stack, position = [[]], 0
    while text[position:].strip():
        token = _TOKEN.match(text, position)
        assert token, f"not a token: {text[position : position + 40]!r}"
        position = token.end()
        if token[1] == "(":
            stack.append([])
        elif token[1] == ")":
            done = stack.pop()
            stack[-1].append(done)
        else:
            stack[-1].append(token[3] if token[2] is None else token[2])
    (forms,) = stack
    return forms


class Sandbox:
    def __init__(self, profile):
        version, *forms = parse(profile.text)
        assert version == ["version", "1"]
        self._parameters = profile.parameters
        self._rules = {}
        for action, *rest in forms:
            assert action in ("allow", "deny")
            modifiers = [part for part in rest if isinstance(part, list) and part[0] == "with"]
            filters = [self._compile(part) for part in rest if isinstance(part, list) and part[0] != "with"]
            outcome = "absent" if ["with", "errno", "ENOENT"] in modifiers else action
            for operation in (part for part in rest if isinstance(part, str)):
                assert operation in OPERATIONS, operation
                self._rules.setdefault(operation, []).append((outcome, filters))

    def outcome(self, operation, path=None, *, folder=False, address=None):
        """`allow`, `deny` or `absent`. The operation's own rules go before its family's."""
        subject = (None if path is None else os.fsencode(path), folder, address)
        for name in (operation, operation.rpartition("-")[0] + "*", "default"):
            for outcome, filters in reversed(self._rules.get(name, ())):
                if not filters or any(matches(*subject) for matches in filters):
                    return outcome
        raise AssertionError("the profile has no default")

    def allows(self, operation, path=None, **facts):
        return self.outcome(operation, path, **facts) == "allow"

    def _compile(self, form):
        kind, *arguments = form
        if kind.startswith("require-"):
            parts = [self._compile(argument) for argument in arguments]
            assert len(parts) == 1 if kind == "require-not" else parts
            combine = {"require-any": any, "require-all": all, "require-not": lambda found: not any(found)}[
                kind
            ]
            return lambda *subject: combine(part(*subject) for part in parts)
        if kind == "vnode-type":
            assert arguments == ["DIRECTORY"]
            return lambda path, folder, address: folder
        if kind in ("remote", "local"):
            host, port = arguments[1].split(":")
            assert host in ("*", "localhost"), "Seatbelt takes no other host"
            return lambda path, folder, address: (
                bool(address) and host in ("*", address[0]) and port in ("*", str(address[1]))
            )
        if kind in _NOT_ABOUT_PATHS:
            return lambda *subject: False
        (argument,) = arguments
        text = self._parameters[argument[1]] if isinstance(argument, list) else argument
        if kind == "regex":
            assert _PLAIN_REGEX.fullmatch(text), text
            assert not re.search(r"(?<!\\)\$.", text.replace("\\\\", ""), re.DOTALL), "$ must come last"
            expression = re.sub(rb"(?<!\\)((?:\\\\)*)\$\Z", rb"\1\\Z", os.fsencode(text))
        else:
            assert text.startswith("/") and (kind == "literal" or not text.endswith("/")), text
            expression = re.escape(os.fsencode(text)) + {"literal": rb"\Z", "subpath": rb"(/|\Z)"}[kind]
        compiled = re.compile(expression, re.DOTALL)
        return lambda path, folder, address: path is not None and bool(compiled.match(path))
