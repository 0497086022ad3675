"""What a credential looks like, in a variable or in a tool's settings."""

import re

NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|COOKIE|WEBHOOK"
    r"|(^|_)(KEYS?|PASS|PWD(?<=_PWD)|PAT|AUTH|DSN|JWT|BEARER)(_|$)|^(OP|BW)_SESSION",
    re.IGNORECASE,
)
_KNOWN_FORMAT = (
    r"(sk-[\w-]{20}|gh[pousr]_\w{20}|github_pat_|glpat-|xox[abpr]-|AKIA[A-Z0-9]{16}|hf_\w{30}|npm_\w{30})"
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY"
VALUE = re.compile(rf"://[^/\s:@]*:[^/\s@]+@|{_PRIVATE_KEY}|^{_KNOWN_FORMAT}")

# Some registries issue the user's name as half of a token.
_LOGIN_NAME = re.compile(
    r"(^|_)(USER(_?NAME)?|LOGIN|PWD?|OTP|GOAUTH|AUTHORIZATION|HEADERS?|PRIVATEKEY|(STORE|KEY)PASS)(_|$)(?!AGENT)",
    re.IGNORECASE,
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|\W")
# A password may have a slash in it, but a port and then a path is no password.
_URL_LOGIN = re.compile(r"(?<=://)(?!git@)(?:[^/\s:@]*:(?!\d+/)(?:(?!://)\S)*|[^/\s]*)@")
_URL_QUERY = re.compile(r"(://(?:(?!://)[^\s?])*)\?[^\s\"',]*")
_OPTION = re.compile(r"(?<![\w.-])([\w.-]+)=(?!=)(\"[^\"]*\"|'[^']*'|[^\s\"']+)")
_TOKEN = re.compile(rf"{_PRIVATE_KEY}|\b{_KNOWN_FORMAT}|\b(Bearer|Basic) \S")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PLACE = re.compile(r"://|(^|[\s=:\"'])[~.]?/")


def is_credential_key(key: str) -> bool:
    """For the spellings of settings files, such as `_authToken`, `signing.key` and `repoPassword`."""
    words = _WORD_BREAK.sub("_", key)
    return bool(NAME.search(words) or _LOGIN_NAME.search(words))


def without_credentials(value: str) -> str | None:
    """A setting's value less the logins in its addresses and options. None if it is itself a credential."""
    value = _URL_QUERY.sub(r"\1", _URL_LOGIN.sub("", value))
    value = _OPTION.sub(lambda option: "" if is_credential_key(option[1]) else option[0], value)
    # Paths and addresses have hashes in them.
    words = () if _PLACE.search(value) else _LONG_WORD.findall(value)
    random = any(not word.isalpha() and not word.isdigit() for word in words)
    return None if random or _TOKEN.search(value) else value
