"""Masks the obvious credentials in a command line. It is a courtesy: an unusual secret gets through.

Each pattern starts at a word's edge or has bounded repeats, so that no text makes a search slow.
"""

import re

MASK = "***"

_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|secret)[_-]?key)"
_VALUE = r"""(?:"[^"]{0,4096}"|'[^']{0,4096}'|[^\s'"&;|]+)"""

# The first group of each is kept, and the rest of the match is masked.
_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----).*?(?=-----END|\Z)",
        # A URL's user and password, then its query and fragment.
        r"""(://)(?!git@)[^\s/'"]{1,512}(?=@)""",
        r"""(://[^\s'"?#]{0,2048}+[?#])[^\s'"]+""",
        r"""(\w/?\?)[\w%.-]{1,64}=[^\s'"]*""",
        r"""(?i)(\b(?:authorization|cookie)["']?: ?["']?(?:(?:bearer|basic|token) )?)[^'"\n|&]+""",
        r"(?i)(\bbearer )[\w.~+/=-]{8,}",
        rf"""(?i)({_SECRET_NAME}["']?(?:=|: ?)){_VALUE}""",
        rf"([A-Z\d]_(?:KEY|PASS|PWD|PAT|AUTH)=){_VALUE}",
        rf"(?i)((?<!\S)--?[\w-]{{0,30}}{_SECRET_NAME} )(?!-){_VALUE}",
        rf"(?i)((?:_authToken|aws_secret_access_key|aws_session_token|sshpass -p) ){_VALUE}",
        r"""((?<!\S)(?:-u ?|--(?:proxy-)?user[ =])["']?[^\s:'"]{0,128}:)(?!//|\d{1,6}\b)[^\s'"]+""",
        r"""(\b(?:mysql\w{0,8}|mariadb) (?:[^|;&\n]{0,200} )?-p)["']?[^\s'"]+["']?""",
        # Tokens that their issuers made easy to recognise.
        r"(?<![\w-])(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|pypi-|AIza)[\w-]{16,}",
        r"(?<![\w-])(npm_|hf_)[A-Za-z\d]{30,}",
        r"\b(A[KS]IA)[A-Z\d]{16}\b",
        r"(?<![\w-])(eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    )
)


def _kept_and_mask(found: re.Match[str]) -> str:
    return found[1] + MASK


def masked(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(_kept_and_mask, text)
    return text
