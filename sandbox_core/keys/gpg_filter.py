"""The GnuPG agent that a command talks to. It says which keys exist, asks before each signature, and
refuses the rest.

A line reaches the real agent only if the whole of it matches a pattern here. The key and the digest
are kept back until the user has agreed, so nothing can change them in between.
"""

import contextlib
import re
import socket
from urllib.parse import quote_plus

from ..policy.text import shortened
from ..policy.types import Action, Credential, Request
from .base import SECONDS_TO_SIGN, KeyUser, may_use, refuse
from .gpg_agent import MAX_LINE_BYTES, AgentUnavailableError, GpgAgent
from .gpg_home import is_shielded

_OK = b"OK\n"
# libgpg-error's codes, with the agent as their source.
_NO_SECRET_KEY = b"ERR 67108881 No secret key <Sandgate>\n"
_NO_AGENT = b"ERR 67108941 No agent running <Sandgate>\n"
_FORBIDDEN = b"ERR 67109115 Forbidden <Sandgate>\n"
_FALSE = b"ERR 67109120 False <Sandgate>\n"

_GRIP = rb"[0-9A-Fa-f]{40}"
_QUESTION = re.compile(
    rb"GETINFO (version|s2k_count)|HAVEKEY( --list(=\d{1,6})?|( %s){1,24})|KEYINFO %s" % (_GRIP, _GRIP)
)
_KEY = re.compile(rb"SIGKEY (%s)" % _GRIP)
_DIGEST = re.compile(rb"SETHASH \d{1,3} [0-9A-Fa-f]{32,128}")
_SIGN = re.compile(rb"PKSIGN( -- ?\w{0,64})?")
# With these a command would choose the terminal and the words of the passphrase dialog, or answer it.
_IGNORED = (b"OPTION", b"SETKEYDESC", b"NOP")
_NO_DIALOG = (b"OPTION pinentry-mode=cancel", b"OPTION pinentry-mode=error")
# gpg looks for a smartcard in passing, and signs with one without these.
_IN_PASSING = (b"SCD SERIALNO", b"SCD GETATTR", b"SCD KEYINFO", b"SCD GETINFO")
_MAX_USER_ID = 80
_ONLY_SIGNING = "Commands can only sign; the user decrypts and manages keys outside the sandbox."


class GpgFilter:
    """For one connection."""

    def __init__(self, user: KeyUser, home: str) -> None:
        self._user, self._home = user, home
        self._remark = user.gatekeeper.remark
        self._agent = GpgAgent(home, user.gatekeeper.policy, user.env)
        self._grip = self._digest = b""

    def serve(self, client: socket.socket) -> None:
        client.sendall(b"OK Sandgate\n")
        with contextlib.closing(self._agent), client.makefile("rb") as lines:
            while (line := lines.readline(MAX_LINE_BYTES)).endswith(b"\n") and not self._user.ended:
                line = line.strip()
                if line and not line.startswith(b"#"):
                    client.sendall(self._reply(line))
                if line == b"BYE":
                    return

    def _reply(self, line: bytes) -> bytes:
        policy = self._user.gatekeeper.policy
        if policy.locked or not is_shielded(policy, self._home):
            self._remark("The rules for the user's GnuPG folder have changed. Run the command again.")
            return _FORBIDDEN
        try:
            return self._answer(line)
        except AgentUnavailableError as error:
            self._remark(f"The user's GnuPG agent cannot be used: {error}.")
            return _NO_AGENT

    def _answer(self, line: bytes) -> bytes:
        verb = line.split()[0]
        if _QUESTION.fullmatch(line) or line in _NO_DIALOG:
            return b"".join(self._agent.exchange(line))
        if _SIGN.fullmatch(line):
            return self._sign()
        if line == b"GETINFO restricted":
            return _FALSE
        if key := _KEY.fullmatch(line):
            self._grip = key[1]
        elif _DIGEST.fullmatch(line):
            self._digest = line
        elif line in (b"RESET", b"BYE"):
            self._grip = self._digest = b""
        elif verb not in _IGNORED:
            if not line.startswith(_IN_PASSING):
                name = shortened(verb.decode(errors="replace"), 20)
                refuse(self._user, "gpg", f"Refused {name} at the user's GnuPG agent. {_ONLY_SIGNING}")
            return _FORBIDDEN
        return _OK

    def _sign(self) -> bytes:
        key = self._agent.signing_key(self._grip.decode()) if self._grip and self._digest else None
        if key is None:
            refuse(self._user, "gpg", "Refused a key that is not one of the user's OpenPGP signing keys.")
            return _NO_SECRET_KEY
        name = f"GPG key {shortened(key.user_id, _MAX_USER_ID)}"
        reason = (
            f"It would sign with your {name}. Sandgate cannot see what is signed: a commit, or anything else."
        )
        credential = Credential(name, ("signatures",), reason)
        request = Request(Action.CREDENTIAL, f"gpg:{key.fingerprint}", credential=credential)
        if not may_use(self._user, request, "Used to sign."):
            return _FORBIDDEN
        description = quote_plus(f"A command in Sandgate's sandbox signs with your {name}.", safe="<>@'")
        for line in (b"SIGKEY " + self._grip, b"SETKEYDESC " + description.encode(), self._digest, b"PKSIGN"):
            reply = self._agent.exchange(line, SECONDS_TO_SIGN)
            if not reply[-1].startswith(b"OK"):
                why = reply[-1].decode(errors="replace").split(" ", 2)[-1].partition("<")[0].strip()
                self._remark(
                    f"The user's own agent did not sign with the {name}: {why}. If the key has a passphrase,"
                    " the user can unlock it by signing something outside the sandbox."
                )
                break
        return b"".join(reply)
