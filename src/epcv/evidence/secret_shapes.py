"""Finding secrets in lines of text. Nothing is ever sent to a provider to be tried."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from epcv.evidence.classify import is_lock
from epcv.workspace.masking import mask

# The detectors of detect-secrets that know a provider's format. Its guesses from entropy alone flag every hash.
_DETECTORS = (
    *("aws.AWSKeyDetector", "azure_storage_key.AzureStorageKeyDetector", "discord.DiscordBotTokenDetector"),
    *("github_token.GitHubTokenDetector", "gitlab_token.GitLabTokenDetector", "mailchimp.MailchimpDetector"),
    *("npm.NpmDetector", "openai.OpenAIDetector", "pypi_token.PypiTokenDetector", "sendgrid.SendGridDetector"),
    *("slack.SlackDetector", "square_oauth.SquareOAuthDetector", "stripe.StripeDetector"),
    "telegram_token.TelegramBotTokenDetector",
)
_MIXED = re.compile(r"\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|\d{8}|[A-Z]{12}|(?:[A-Z][a-z]{1,3}){4}")
_WORD = re.compile(r"[\w.+/=-]{16,}", re.ASCII)
_TOKEN = re.compile(r"[\w.-]{16,}", re.ASCII)
_HASH = re.compile(r"(?:sha\d+[-:=]|h1:|;base64,)[\w+/=-]+")
_KEY_HEADER = re.compile(r"BEGIN (?:[A-Z0-9]+ ){0,2}PRIVATE KEY|PuTTY-User-Key-File-\d")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40,}")
_URL_PASSWORD = re.compile(r"://[^\s/:@'\"]{1,100}:([^\s/@'\"]{8,200})@([\w-]+(?:\.[\w-]+)+)")
_LOCAL_HOST = re.compile(r"(^|\.)(example(\.\w+)?|test|invalid|localhost|local)$|^(127|0)\.")
_ASSIGNED = re.compile(
    r"""(?:passw(?:or)?d|secret|token|(?:api|access|auth|private|secret|signing)[_-]?key)['"\]]{0,2}
    (?:\s*:\s*\w{1,12})?\s*(?::=|=>|[:=])\s*(?:['"`]([^\s'"`]{12,200})['"`]|([\w+/=-]{16,200})\s*$)""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"example|sample|dummy|fake|placeholder|change[_-]?(me|this)|your[_-]|redacted|insecure|not[_-]?(a[_-])?real"
    r"|(?<![a-z])test(?![a-z])|password|secret|x{5}|0{8}|\*{3}|\.{3}|^[$%<]|\$\{|\{\{|\{\w+\}",
    re.IGNORECASE,
)
_NOT_RANDOM = re.compile(r"^(0x|[\^\[(\\])|://|12345678|abcdefgh|[a-z]{3,}[_./-][a-z]{3,}[_./-]")
_CONTEXT, _LONGEST_WORD = 80, 600


@dataclass(frozen=True)
class Secret:
    line: int
    kind: str
    value: str


def find_secrets(path: str, lines: list[tuple[int, str]], *, in_test: bool) -> list[Secret]:
    """Tests and lock files are full of made-up passwords and hashes, so there only known formats count."""
    guess = not in_test and not is_lock(path)
    found = list(_private_keys(lines))
    pieces = [(number, piece) for number, line in lines for piece in _pieces(line)]
    others = [*_of_known_shape(pieces), *(_guessed(lines) if guess else ())]
    # Web tokens in tests are signed with made-up keys.
    others = [secret for secret in others if not (in_test and secret.value.startswith("eyJ"))]
    return found + [
        secret for secret in others if not _PLACEHOLDER.search(secret.value) and _entropy(secret.value) > 1.5
    ]


def _private_keys(lines: list[tuple[int, str]]) -> Iterator[Secret]:
    """Code that only speaks of a key's header has no body after it."""
    for index, (number, line) in enumerate(lines):
        if header := _KEY_HEADER.search(line):
            following = "\n".join([line[header.end() :], *(text for _, text in lines[index + 1 : index + 7])])
            if bodies := _KEY_BODY.findall(following[:2000].partition("-----END")[0]):
                # Keys of one type can begin alike.
                body = bodies[min(2, len(bodies) - 1)]
                if _entropy(body) > 3:
                    yield Secret(number, "Private key", body)


def _pieces(line: str) -> Iterator[str]:
    """The parts of a line that could hold a token. They are short, so that no pattern can take long."""
    line = _HASH.sub(" ", line)
    for word in _WORD.finditer(line):
        if len(word[0]) < _LONGEST_WORD and _MIXED.search(word[0]):
            yield line[max(0, word.start() - _CONTEXT) : word.end() + 1]


def _of_known_shape(pieces: list[tuple[int, str]]) -> Iterator[Secret]:
    for number, piece in pieces:
        for kind, pattern in _patterns():
            for match in pattern.finditer(piece):
                # A match inside a longer run of letters is a coincidence.
                if not piece[max(0, match.start() - 1) : match.start()].isalnum() or match[0][0] == "/":
                    yield Secret(number, kind, _without_its_name(match))
    # Masking knows some newer formats, and the credentials in the user's own environment.
    tokens = [(number, token) for number, piece in pieces for token in _TOKEN.findall(piece)]
    masked = mask("\n".join(token for _, token in tokens)).split("\n") if tokens else []
    for (number, token), shown in zip(tokens, masked, strict=False):
        if shown != token:
            yield Secret(number, "Access token", token)


def _without_its_name(match: re.Match[str]) -> str:
    """Some patterns take in the name before the value; others have a group for no more than a prefix."""
    return next((group for group in match.groups() if group and len(group) >= 20), match[0])


def _guessed(lines: list[tuple[int, str]]) -> Iterator[Secret]:
    for number, line in lines:
        for password, host in _URL_PASSWORD.findall(line):
            if not _LOCAL_HOST.search(host) and not re.fullmatch(r"[a-z_-]+|[A-Z_-]+", password):
                yield Secret(number, "Password in an address", password)
        for quoted, bare in _ASSIGNED.findall(line):
            if _looks_random(quoted or bare):
                yield Secret(number, "Credential assigned to a name", quoted or bare)


def _looks_random(value: str) -> bool:
    """Names, paths and addresses are made of words, so they seldom switch between letters and digits."""
    switches = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value))
    return switches >= 4 and _entropy(value) > 3 and not _NOT_RANDOM.search(value)


def _entropy(value: str) -> float:
    return -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    """Importing them takes a while, and most work has no line that needs them."""
    places = (name.split(".") for name in _DETECTORS)
    detectors = [getattr(import_module(f"detect_secrets.plugins.{module}"), name)() for module, name in places]
    return [(detector.secret_type, pattern) for detector in detectors for pattern in detector.denylist]
