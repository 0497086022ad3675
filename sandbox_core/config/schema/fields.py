"""The kinds of value that config files hold. Each says why it rejects one."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from ...errors import UsageError
from ...policy.credentials import normal_credential_rule
from ...policy.limits import MAX_PROCESSES, size_in_bytes
from ...policy.network_hosts import parse_host_entry
from ...policy.patterns import MAX_ENTRY_LENGTH
from ...policy.pushes import parse_push
from ...policy.types import Level

_MEMORY_SIZE = r"(?i)(?=[0-9.]*[1-9])[0-9]{1,15}(\.[0-9]{1,9})?([kmgt]i?b?|b)?"
_CONTAINER_NAME = r"[a-zA-Z0-9][a-zA-Z0-9_.-]{0,127}"


class Section(BaseModel):
    """An object in a config file. `null` means that a key is not set."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def listed(value: Any) -> Any:
    """One entry written without brackets means a list of one."""
    return [value] if isinstance(value, str) else value


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty. Fill it in, or remove it")
    if "\0" in value or len(value) > MAX_ENTRY_LENGTH:
        raise ValueError(f"may hold at most {MAX_ENTRY_LENGTH} characters, and no NUL")
    try:
        os.fsencode(value)
    except UnicodeEncodeError:
        raise ValueError(
            "has a letter that this locale lacks. Use a UTF-8 one, as with LC_ALL=C.UTF-8"
        ) from None
    return value


def bare_host(entry: str) -> str:
    """The host, with its port if it has one, of an entry that may have been pasted as a URL."""
    _, scheme, rest = entry.strip().partition("://")
    if not scheme:
        return entry.strip().rstrip("/")
    return re.split(r"[/?#\\]", rest)[0].rpartition("@")[2]


def _host(value: str) -> str:
    try:
        parse_host_entry(bare_host(value))
    except UsageError as error:
        raise ValueError(f"is not a host. {error.message}") from None
    return value


def _parsed_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(value: str) -> str:
        try:
            parse(value)
        except UsageError as error:
            raise ValueError(f"is not a rule. {error.message}") from None
        return value

    return AfterValidator(check)


def mask_parts(entry: str) -> tuple[str, list[str]]:
    """A variable's name and its hosts, in their normal form. Raises UsageError."""
    name, *hosts = entry.split() or [""]
    if not re.fullmatch(r"[\w.-]+", name):
        raise UsageError("A mask needs one variable's whole name, with no wildcard.")
    if not hosts:
        raise UsageError("A mask needs the hosts that get the value, in injectHosts.")
    entries = [parse_host_entry(bare_host(host.rstrip(","))) for host in hosts]
    if any(host.pattern == "*" for host in entries):
        raise UsageError("A mask cannot be for every host. Name those that get the value.")
    return name, list(dict.fromkeys(map(str, entries)))


def _prefix(value: str) -> str:
    try:
        words = shlex.split(value)
    except ValueError:
        raise ValueError("has a quote that is never closed") from None
    if not words or not words[0]:
        raise ValueError('needs a program\'s name, as in "cargo test"')
    return value


def _joined(value: Any) -> Any:
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return shlex.join(value) if is_words else value


def _inside_project(value: str) -> str:
    if value.startswith(("/", "~", "$HOME", "${HOME}")):
        raise ValueError("must be relative to the project, so it cannot start with / or ~")
    if ".." in value.split("/"):
        raise ValueError("must stay inside the project, so it cannot have .. in it")
    return value


def _literal(value: str) -> str:
    if re.search(r"(?<!\\)\*", value):
        raise ValueError("must be a literal path, not a glob. Name the folder itself")
    return value


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL such as https://api.example.com/v1")
    return value


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {wanted}")
        return value

    return check


def _short_level(value: Any) -> Any:
    return next((level for level in Level if level.long_name == value), value)


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _size(value: Any) -> Any:
    size_in_bytes(str(value))
    return value.strip()


def _store_size(value: Any) -> Any:
    try:
        return _size(value)
    except ValueError:
        raise ValueError(
            'must be a size from "1m" to "1024t" with its unit, such as "500m" or "2g"'
        ) from None


def _process_count(value: Any) -> Any:
    number = int(value) if isinstance(value, str) and re.fullmatch(r" *[0-9]{1,9} *", value) else value
    if type(number) not in (int, float) or not 1 <= number <= MAX_PROCESSES or number % 1:
        raise ValueError(f"must be a whole number from 1 to {MAX_PROCESSES}. For no limit, leave it out")
    return number


Text = Annotated[str, AfterValidator(_text)]
LiteralPath = Annotated[Text, AfterValidator(_literal)]
Url = Annotated[Text, AfterValidator(_url)]
AnyLevel = Annotated[Level, BeforeValidator(_short_level)]
Number = Annotated[float, Field(ge=0, le=1e9), BeforeValidator(_not_a_switch)]
Positive = Annotated[float, Field(gt=0, le=1e9), BeforeValidator(_not_a_switch)]
Memory = Annotated[str, AfterValidator(_matching(_MEMORY_SIZE, "a size such as 512m or 4g"))]
Size = Annotated[str, BeforeValidator(_size)]
StoreSize = Annotated[str, BeforeValidator(_store_size)]
ProcessCount = Annotated[int, BeforeValidator(_process_count)]
ContainerName = Annotated[str, AfterValidator(_matching(_CONTAINER_NAME, "letters, digits, _, . and -"))]
Image = Annotated[str, AfterValidator(_matching(r"\w[\w./:@-]*", "an image such as node:22"))]
Variable = Annotated[str, AfterValidator(_matching(r"[\w*.-]+", "a variable's name"))]
Prefix = Annotated[Text, AfterValidator(_prefix), BeforeValidator(_joined)]

Texts = Annotated[list[Text], BeforeValidator(listed)]
LiteralPaths = Annotated[list[LiteralPath], BeforeValidator(listed)]
LocalPaths = Annotated[list[Annotated[Text, AfterValidator(_inside_project)]], BeforeValidator(listed)]
Hosts = Annotated[list[Annotated[Text, AfterValidator(_host)]], BeforeValidator(listed)]
Prefixes = Annotated[list[Prefix], BeforeValidator(listed)]
CredentialRules = Annotated[
    list[Annotated[Text, _parsed_by(normal_credential_rule)]], BeforeValidator(listed)
]
Masks = Annotated[list[Annotated[Text, _parsed_by(mask_parts)]], BeforeValidator(listed)]
PushRules = Annotated[list[Annotated[Text, _parsed_by(parse_push)]], BeforeValidator(listed)]
Variables = Annotated[list[Variable], BeforeValidator(listed)]
