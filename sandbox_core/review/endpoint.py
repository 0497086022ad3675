"""Asks an OpenAI-compatible chat endpoint for a verdict."""

import contextlib
import json
import os
import re
import time
from email.utils import parsedate_to_datetime

import httpx
from pydantic import BaseModel, Field

from ..policy.settings import ReviewSettings
from .verdict import INSTRUCTIONS, SCHEMA, ReviewFailed

MAX_REPLY_BYTES = 1024 * 1024
MAX_ATTEMPTS = 5
_FIRST_PAUSE = 0.25
_TRANSIENT = (408, 409, 429)
# Strictest first. Not every endpoint has them all, and the reply is checked here whichever was asked for.
_FORMATS: tuple[dict[str, object], ...] = (
    {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "review", "strict": True, "schema": SCHEMA},
        }
    },
    {"response_format": {"type": "json_object"}},
)
_ABOUT_FORMAT = re.compile(rb"response_format|json_schema|json_object")


class _RequestRefused(ReviewFailed):
    """The endpoint may take the request in a plainer format."""


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1, max_length=1)


def ask_endpoint(settings: ReviewSettings, text: str) -> str:
    deadline = time.monotonic() + settings.timeout_seconds
    body: dict[str, object] = {
        # A server with a single model, such as llama.cpp, takes any name.
        "model": settings.model or "default",
        "messages": [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}],
    }
    try:
        base = httpx.URL(settings.base_url or "")
        url = base.copy_with(
            path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        )
        local = url.host in ("localhost", "127.0.0.1", "::1")
        with httpx.Client(headers=_headers(settings), trust_env=not local) as client:
            for wanted in _FORMATS:
                with contextlib.suppress(_RequestRefused):
                    return _content(_post_with_retries(client, url, json.dumps(body | wanted), deadline))
            return _content(_post_with_retries(client, url, json.dumps(body), deadline))
    except httpx.TimeoutException:
        raise TimeoutError from None
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        # The error's own text may quote the URL or a header, and either may hold a key.
        raise ReviewFailed(f"the endpoint could not be reached ({type(error).__name__})") from None


def _headers(settings: ReviewSettings) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    if settings.api_key_env:
        key = os.environ.get(settings.api_key_env, "").strip()
        if not key:
            raise ReviewFailed(
                f"{settings.api_key_env} is not set in the session. Set it, and run `sandgate stop`"
            )
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _post_with_retries(client: httpx.Client, url: httpx.URL, body: str, deadline: float) -> bytes:
    for attempt in range(MAX_ATTEMPTS):
        timeout = max(deadline - time.monotonic(), 0.01)
        with client.stream("POST", url, content=body, timeout=timeout) as response:
            content = _read(response, deadline)
        status = response.status_code
        if status == 200:
            return content
        if b"insufficient_quota" in content:
            raise ReviewFailed("the endpoint's quota is used up")
        if status in (400, 422) or _ABOUT_FORMAT.search(content):
            raise _RequestRefused(f"the endpoint answered HTTP {status}")
        pause = max(_retry_after(response), _FIRST_PAUSE * 2**attempt)
        worth_retrying = (status in _TRANSIENT or status >= 500) and attempt + 1 < MAX_ATTEMPTS
        if not worth_retrying or time.monotonic() + pause >= deadline:
            break
        time.sleep(pause)
    raise ReviewFailed(f"the endpoint answered HTTP {status}")


def _read(response: httpx.Response, deadline: float) -> bytes:
    content = b""
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise ReviewFailed("the reply is too long")
        if time.monotonic() > deadline:
            raise TimeoutError
    return content


def _retry_after(response: httpx.Response) -> float:
    value: str = response.headers.get("Retry-After", "0")
    try:
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        return parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0


def _content(body: bytes) -> str:
    try:
        choice = _Completion.model_validate_json(body).choices[0]
    except ValueError:
        raise ReviewFailed("the endpoint's answer is not a chat completion") from None
    if choice.message.refusal:
        raise ReviewFailed(f"the model refused: {choice.message.refusal}")
    if choice.finish_reason != "stop":
        raise ReviewFailed(f"the reply was cut off ({choice.finish_reason})")
    return choice.message.content or ""
