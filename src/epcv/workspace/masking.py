"""Keeping known secrets out of transcripts, logs and reports.

Masking is for free text on its way out. A path, key or command that is used again is never masked.
"""

import json
import os
import re
from functools import lru_cache
from typing import Annotated, Literal, TypeVar, get_origin
from urllib.parse import quote

from pydantic import BaseModel

from epcv.text import clip
from epcv.workspace.secret_patterns import MASKED_PATTERNS

MASK = "[masked]"

_VERBATIM = object()
Verbatim = Annotated[str, _VERBATIM]
"""A field that code compares or runs, such as a path or an id. `masked` leaves it as it is."""

Model = TypeVar("Model", bound=BaseModel)

# Shorter values, such as "true" or "dummy", are ordinary words as well.
_SHORTEST_FROM_ENVIRONMENT = 8
_SHORTEST_REGISTERED = 4
_SHORTEST_PASSPHRASE = 16
_SHORTEST_LINE_OF_A_KEY = 20

# Names of environment variables.
_CREDENTIAL_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)(?:_|$)"
    r"|(?:API|ACCESS|PRIVATE)_KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|AUTH_STRING)$|_PWD$",
    re.IGNORECASE,
)
_ABOUT_A_CREDENTIAL = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|ENV|NAME|TYPE|ENDPOINT)$", re.IGNORECASE)

_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-_][a-z]+)*")
# What development set-ups use as they come. Each is a product's name or an everyday word too.
_DEFAULT_PASSWORDS = {
    *("password", "changeme", "development", "database", "postgres", "postgresql", "minioadmin", "rabbitmq"),
    *("keycloak", "elasticsearch", "clickhouse", "localstack"),
}

_registered: set[str] = set()


def register_secret(value: str) -> None:
    """Mask this value too, from now on."""
    value = value.strip()
    if len(value) >= _SHORTEST_REGISTERED:
        _registered.add(value)


def registered_secrets() -> set[str]:
    """Return the values that `register_secret` has been given."""
    return set(_registered)


def mask(text: str) -> str:
    """Return `text` without the user's credentials, passwords in URLs and tokens of well-known shapes."""
    secrets = secrets_in_environment()
    words = {value for value in secrets - _registered if _reads_as_a_word(value)}
    for spelling in _spellings(frozenset(_registered | (secrets - words))):
        text = text.replace(spelling, MASK)
    for word in sorted(words):
        if word in text:
            text = _mask_word(word, text)
    for pattern in MASKED_PATTERNS:
        text = pattern.regex.sub(_mask_match, text)
    return text


def masked(model: Model, longest: int = 8000) -> Model:
    """Return a copy that is fit to be committed: its free text is masked, and cut to `longest` characters a field."""
    fields = {}
    for name, field in type(model).model_fields.items():
        verbatim = _VERBATIM in field.metadata or field.annotation == list[Verbatim]
        if verbatim or get_origin(field.annotation) is not Literal:
            fields[name] = _masked_value(getattr(model, name), longest, verbatim=verbatim)
    return model.model_copy(update=fields)


def secrets_in_environment() -> set[str]:
    """Return the values of the environment variables that are named like credentials."""
    values = (os.environ.get(name, "").strip() for name in list(os.environ) if _names_a_credential(name))
    return {value for value in values if len(value) >= _SHORTEST_FROM_ENVIRONMENT and not _is_path(value)}


def _masked_value(value: object, longest: int, *, verbatim: bool) -> object:
    if isinstance(value, BaseModel):
        return masked(value, longest)
    if isinstance(value, list):
        return [_masked_value(item, longest, verbatim=verbatim) for item in value]
    if not isinstance(value, str):
        return value
    # JSON cannot hold the stray bytes of a name that is not UTF-8.
    text = value.encode(errors="replace").decode()
    if verbatim:
        return text
    return clip(mask(text), longest)


def _mask_match(match: re.Match[str]) -> str:
    return match.groupdict().get("before", "") + MASK


def _reads_as_a_word(value: str) -> bool:
    return len(value) < _SHORTEST_PASSPHRASE and _WORDS.fullmatch(value) is not None


def _mask_word(word: str, text: str) -> str:
    """Mask a password that is also a word, but never as a part of a path or a longer name."""
    escaped = re.escape(word)
    if _is_public(word):
        # It is a secret only where it is given as a password.
        name = r"(?i:pass(?:wd|word)?|pwd|secret|token|key)\\?[\"']?\s?[:=]\s?\\?[\"']?"
        return re.sub(rf"(?P<before>{name}){escaped}(?![\w/-])", _mask_match, text)
    return re.sub(rf"(?:(?<![\w./-])|(?<=\\[nt])){escaped}(?![\w/-]|\.\w)", MASK, text)


def _is_public(word: str) -> bool:
    """Whether it is a default password, or also the name of something, such as the database or its user."""
    if word.lower() in _DEFAULT_PASSWORDS:
        return True
    return any(value == word and not _names_a_credential(name) for name, value in os.environ.items())


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    """Whether a variable holds a credential, as `API_TOKEN` does and `API_TOKEN_FILE` does not."""
    return bool(_CREDENTIAL_NAME.search(name)) and not _ABOUT_A_CREDENTIAL.search(name)


@lru_cache(maxsize=256)
def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)


@lru_cache(maxsize=8)
def _spellings(secrets: frozenset[str]) -> list[str]:
    """Return each secret as it stands in plain text, JSON and URLs; longest first, so that no remainder is left."""
    spellings = set()
    for secret in secrets:
        spellings.add(secret)
        spellings.add(json.dumps(secret)[1:-1])
        spellings.add(quote(secret, safe="", errors="replace"))
        # Output is masked line by line, and a key spans several.
        lines = [line.strip() for line in secret.splitlines()]
        spellings.update(line for line in lines if len(line) >= _SHORTEST_LINE_OF_A_KEY)
    return sorted(spellings, key=len, reverse=True)
