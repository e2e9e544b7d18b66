"""Keeping known secrets out of transcripts, logs and reports.

Masking is for free text on its way out. A path, key or command that is used again is never masked.
"""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Literal, TypeVar, get_origin
from urllib.parse import quote

from pydantic import BaseModel

from epcv.text import clip

MASK = "[masked]"

_VERBATIM = object()
Verbatim = Annotated[str, _VERBATIM]
"""A field that code compares or runs, such as a path or an id. `masked` leaves it as it is."""

Model = TypeVar("Model", bound=BaseModel)

# Shorter values, such as "true" or "dummy", are ordinary words as well.
_SHORTEST_GUESSED, _SHORTEST_REGISTERED = 8, 4
_CREDENTIAL_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)(?:_|$)"
    r"|(?:API|ACCESS|PRIVATE)_KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|AUTH_STRING)$|_PWD$",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|ENV|NAME|TYPE|ENDPOINT)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"']{0,200}:)[^\s/\"']{1,500}(?=@)")
_AUTHORIZATION = re.compile(r"(?i)(authorization\\?[\"']?\s?[:=]\s?\\?[\"']?(?:bearer|basic|token) )[\w.~+/=-]{8,}")
_TOKEN_SHAPES = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nt]))(?:
        sk-(?:ant-|proj-|or-|svcacct-)[\w-]{20,} | sk-[A-Za-z0-9]{32,}
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35} | ya29\.[\w-]{30,}
      | xox[abeprs]-[\w-]{10,} | [sr]k_(?:live|test)_[A-Za-z0-9]{20,}
      | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{50,} | hf_[A-Za-z0-9]{30,}
      | pn[ub]_[A-Za-z0-9]{30,} | lin_api_[A-Za-z0-9]{30,} | ATATT[\w=-]{30,}
      | eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,20}PRIVATE KEY-----"
)

_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-_][a-z]+)*")
_SHORTEST_PASSPHRASE = 16
# What development set-ups use as they come. Each is a product's name or an everyday word too.
_DEFAULT_PASSWORDS = {
    *("password", "changeme", "development", "database", "postgres", "postgresql", "minioadmin", "rabbitmq"),
    *("keycloak", "elasticsearch", "clickhouse", "localstack"),
}

_registered: set[str] = set()


def register_secret(value: str) -> None:
    """Mask this value too, from now on."""
    if len(value := value.strip()) >= _SHORTEST_REGISTERED:
        _registered.add(value)


def mask(text: str) -> str:
    """`text` without the user's credentials, passwords in URLs and tokens of well-known shapes."""
    secrets = secrets_in_environment()
    words = {value for value in secrets - _registered if _reads_as_a_word(value)}
    for spelling in _spellings(frozenset(_registered | (secrets - words))):
        text = text.replace(spelling, MASK)
    for word in sorted(words):
        if word in text:
            text = _mask_word(word, text)
    text = _PRIVATE_KEY.sub(MASK, _TOKEN_SHAPES.sub(MASK, text))
    return _AUTHORIZATION.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))


def masked(model: Model, longest: int = 8000) -> Model:
    """Return a copy that is fit to be committed: its free text is masked, and cut to `longest` characters a field."""
    fields = {}
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if _VERBATIM in field.metadata or field.annotation == list[Verbatim]:
            fields[name] = _cleaned(value, lambda text: text, longest)
        elif get_origin(field.annotation) is not Literal:
            fields[name] = _cleaned(value, lambda text: clip(mask(text), longest), longest)
    return model.model_copy(update=fields)


def _cleaned(value: object, clean: Callable[[str], str], longest: int) -> object:
    if isinstance(value, BaseModel):
        return masked(value, longest)
    if isinstance(value, list):
        return [_cleaned(item, clean, longest) for item in value]
    if isinstance(value, str):
        # JSON cannot hold the stray bytes of a name that is not UTF-8.
        return clean(value.encode(errors="replace").decode())
    return value


def _reads_as_a_word(value: str) -> bool:
    return len(value) < _SHORTEST_PASSPHRASE and _WORDS.fullmatch(value) is not None


def _mask_word(word: str, text: str) -> str:
    """Mask a password that is also a word, but never as a part of a path or a longer name."""
    spelled = re.escape(word)
    if _is_public(word):
        assigned = rf"((?i:pass(?:wd|word)?|pwd|secret|token|key)\\?[\"']?\s?[:=]\s?\\?[\"']?){spelled}(?![\w/-])"
        return re.sub(assigned, rf"\1{MASK}", text)
    return re.sub(rf"(?:(?<![\w./-])|(?<=\\[nt])){spelled}(?![\w/-]|\.\w)", MASK, text)


def _is_public(word: str) -> bool:
    """Whether it is a default password, or also the name of something, such as the database or its user."""
    if word.lower() in _DEFAULT_PASSWORDS:
        return True
    return any(value == word and not _names_a_credential(name) for name, value in os.environ.items())


def secrets_in_environment() -> set[str]:
    values = (os.environ.get(name, "").strip() for name in list(os.environ) if _names_a_credential(name))
    return {value for value in values if len(value) >= _SHORTEST_GUESSED and not _is_path(value)}


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


@lru_cache(maxsize=256)
def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)


@lru_cache(maxsize=8)
def _spellings(secrets: frozenset[str]) -> list[str]:
    """Each secret as it stands in plain text, JSON and URLs; longest first, so that no remainder is left."""
    spellings = set()
    for secret in secrets:
        spellings |= {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
        # Output is masked line by line, and keys span several.
        spellings |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= 20}
    return sorted(spellings, key=len, reverse=True)
