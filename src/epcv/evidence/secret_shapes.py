"""Finding secrets in lines of code, with the patterns of `workspace/secret_patterns.py`.

Most of this module tells a real secret from a hash or a placeholder. Nothing is ever sent to a provider to be tried.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from epcv.evidence.classify import is_lock
from epcv.workspace.masking import mask
from epcv.workspace.secret_patterns import (
    ACCESS_TOKEN,
    ASSIGNED_CREDENTIAL,
    PRIVATE_KEY_HEADER,
    PROVIDER_DETECTORS,
    URL_PASSWORD_AND_HOST,
    SecretPattern,
)

# Which parts of a line are worth a closer look.
_LONG_WORD = re.compile(r"[\w.+/=-]{16,}", re.ASCII)
_LONG_TOKEN = re.compile(r"[\w.-]{16,}", re.ASCII)
_MIXED_CHARACTERS = re.compile(r"\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|\d{8}|[A-Z]{12}|(?:[A-Z][a-z]{1,3}){4}")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{40,}")
_LONGEST_WORD = 600
_CHARACTERS_BEFORE_WORD = 80

# What is no secret.
_HASH = re.compile(r"(?:sha\d+[-:=]|h1:|;base64,)[\w+/=-]+")
_LOCAL_HOST = re.compile(r"(^|\.)(example(\.\w+)?|test|invalid|localhost|local)$|^(127|0)\.")
_PLAIN_WORDS = re.compile(r"[a-z_-]+|[A-Z_-]+")
_PLACEHOLDER = re.compile(
    r"example|sample|dummy|fake|placeholder|change[_-]?(me|this)|your[_-]|redacted|insecure|not[_-]?(a[_-])?real"
    r"|(?<![a-z])test(?![a-z])|password|secret|x{5}|0{8}|\*{3}|\.{3}|^[$%<]|\$\{|\{\{|\{\w+\}",
    re.IGNORECASE,
)
_NOT_RANDOM = re.compile(r"^(0x|[\^\[(\\])|://|12345678|abcdefgh|[a-z]{3,}[_./-][a-z]{3,}[_./-]")

NumberedLines = list[tuple[int, str]]


@dataclass(frozen=True)
class Secret:
    """What looks like a secret, and the number of its line."""

    line: int
    kind: str
    value: str


def find_secrets(path: str, lines: NumberedLines, *, in_test: bool) -> list[Secret]:
    """Return the secrets in these lines of a file.

    Tests and lock files are full of made-up passwords and hashes, so there only known formats count.
    """
    excerpts = [(number, excerpt) for number, line in lines for excerpt in _excerpts(line)]
    candidates = [*_provider_tokens(excerpts), *_masked_tokens(excerpts)]
    if in_test:
        # JSON Web Tokens in tests are signed with made-up keys.
        candidates = [secret for secret in candidates if not secret.value.startswith("eyJ")]
    elif not is_lock(path):
        candidates += _likely_credentials(lines)
    return [*_private_keys(lines), *(secret for secret in candidates if not _is_placeholder(secret.value))]


def _private_keys(lines: NumberedLines) -> Iterator[Secret]:
    """Yield each key header that has a body after it. Code that only speaks of the header has none."""
    for index, (number, line) in enumerate(lines):
        header = PRIVATE_KEY_HEADER.regex.search(line)
        if not header:
            continue
        next_lines = [text for _, text in lines[index + 1 : index + 7]]
        following = "\n".join([line[header.end() :], *next_lines])[:2000]
        body = _BASE64_LINE.findall(following.partition("-----END")[0])
        if not body:
            continue
        # Keys of one type can begin alike, so the third line stands for the key.
        value = body[min(2, len(body) - 1)]
        if _entropy(value) > 3:
            yield Secret(number, PRIVATE_KEY_HEADER.kind, value)


def _excerpts(line: str) -> Iterator[str]:
    """Yield the parts of a line that could hold a token. They are short, so that no pattern can take long."""
    line = _HASH.sub(" ", line)
    for word in _LONG_WORD.finditer(line):
        if len(word[0]) < _LONGEST_WORD and _MIXED_CHARACTERS.search(word[0]):
            start = max(0, word.start() - _CHARACTERS_BEFORE_WORD)
            yield line[start : word.end() + 1]


def _provider_tokens(excerpts: NumberedLines) -> Iterator[Secret]:
    """Yield the tokens whose format detect-secrets knows."""
    for number, excerpt in excerpts:
        for pattern in _provider_patterns():
            for match in pattern.regex.finditer(excerpt):
                if not _starts_inside_a_word(match):
                    yield Secret(number, pattern.kind, _value_of(match))


def _starts_inside_a_word(match: re.Match[str]) -> bool:
    """Whether a match is a part of a longer run of letters and digits, and so a coincidence."""
    if match.start() == 0 or match[0].startswith("/"):
        return False
    return match.string[match.start() - 1].isalnum()


def _value_of(match: re.Match[str]) -> str:
    """Return the secret in a match. Some patterns take in the name before it; others group no more than a prefix."""
    for group in match.groups():
        if group and len(group) >= 20:
            return group
    return match[0]


def _masked_tokens(excerpts: NumberedLines) -> Iterator[Secret]:
    """Yield the tokens that masking would hide: some newer formats, and the credentials in the user's environment."""
    tokens = [(number, token) for number, excerpt in excerpts for token in _LONG_TOKEN.findall(excerpt)]
    if not tokens:
        return
    masked = mask("\n".join(token for _, token in tokens)).split("\n")
    for (number, token), masked_token in zip(tokens, masked, strict=False):
        if masked_token != token:
            yield Secret(number, ACCESS_TOKEN.kind, token)


def _likely_credentials(lines: NumberedLines) -> Iterator[Secret]:
    """Yield the values of no known format that stand where a credential would."""
    for number, line in lines:
        for url in URL_PASSWORD_AND_HOST.regex.finditer(line):
            if not _LOCAL_HOST.search(url["host"]) and not _PLAIN_WORDS.fullmatch(url["password"]):
                yield Secret(number, URL_PASSWORD_AND_HOST.kind, url["password"])
        for assignment in ASSIGNED_CREDENTIAL.regex.finditer(line):
            value = assignment["quoted"] or assignment["bare"]
            if _looks_random(value):
                yield Secret(number, ASSIGNED_CREDENTIAL.kind, value)


def _is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None or _entropy(value) <= 1.5


def _looks_random(value: str) -> bool:
    """Whether a value often switches between letters and digits. Names, paths and addresses seldom do."""
    switches = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value))
    return switches >= 4 and _entropy(value) > 3 and not _NOT_RANDOM.search(value)


def _entropy(value: str) -> float:
    """Return the Shannon entropy, in bits for each character."""
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * math.log2(share) for share in shares)


@cache
def _provider_patterns() -> list[SecretPattern]:
    """Import the patterns of detect-secrets. That takes a while, and most work has no line that needs them."""
    patterns = []
    for name in PROVIDER_DETECTORS:
        module, class_name = name.split(".")
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), class_name)()
        patterns += [SecretPattern(detector.secret_type, regex) for regex in detector.denylist]
    return patterns
