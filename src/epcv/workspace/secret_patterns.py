"""The one table of what secrets look like.

It has two users. Masking (`workspace/masking.py`) hides secrets in free text, where hiding too much costs little. The
scan of added lines (`evidence/secret_shapes.py`) fails a round, so it needs more certainty. Where one kind of secret
has a pattern for each, the two stand side by side.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class SecretPattern:
    """One way to recognise one kind of secret."""

    kind: str
    """What a finding calls it."""
    regex: re.Pattern[str]
    """Masking replaces the whole match, apart from a group named `before`."""


ACCESS_TOKEN = SecretPattern(
    "Access token",
    re.compile(
        r"""(?:(?<![\w-])|(?<=\\[nt]))(?:                          # At a word's start, or after \n or \t in JSON
            sk-(?:ant-|proj-|or-|svcacct-)[\w-]{20,} | sk-[A-Za-z0-9]{32,}      # Anthropic, OpenAI, OpenRouter
          | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}  # GitHub, GitLab
          | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35} | ya29\.[\w-]{30,}      # AWS, Google
          | xox[abeprs]-[\w-]{10,} | [sr]k_(?:live|test)_[A-Za-z0-9]{20,}       # Slack, Stripe
          | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{50,} | hf_[A-Za-z0-9]{30,}      # npm, PyPI, Hugging Face
          | pn[ub]_[A-Za-z0-9]{30,} | lin_api_[A-Za-z0-9]{30,} | ATATT[\w=-]{30,}  # Prefect, Linear, Atlassian
          | eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}                          # JSON Web Tokens
        )""",
        re.VERBOSE | re.ASCII,
    ),
)

PRIVATE_KEY = SecretPattern(
    "Private key",
    re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,20}PRIVATE KEY-----"),
)
# The scan sees only the added lines, which need not hold the key's end.
PRIVATE_KEY_HEADER = SecretPattern(
    PRIVATE_KEY.kind,
    re.compile(r"BEGIN (?:[A-Z0-9]+ ){0,2}PRIVATE KEY|PuTTY-User-Key-File-\d"),
)

URL_PASSWORD = SecretPattern(
    "Password in an address",
    re.compile(r"(?P<before>://[^\s/:@\"']{0,200}:)[^\s/\"']{1,500}(?=@)"),
)
# The scan wants a password of some length, and a host with a domain.
URL_PASSWORD_AND_HOST = SecretPattern(
    URL_PASSWORD.kind,
    re.compile(r"://[^\s/:@'\"]{1,100}:(?P<password>[^\s/@'\"]{8,200})@(?P<host>[\w-]+(?:\.[\w-]+)+)"),
)

AUTHORIZATION_HEADER = SecretPattern(
    "Authorization header",
    re.compile(r"(?i)(?P<before>authorization\\?[\"']?\s?[:=]\s?\\?[\"']?(?:bearer|basic|token) )[\w.~+/=-]{8,}"),
)

ASSIGNED_CREDENTIAL = SecretPattern(
    "Credential assigned to a name",
    re.compile(
        r"""(?:passw(?:or)?d|secret|token|(?:api|access|auth|private|secret|signing)[_-]?key)['"\]]{0,2}
        (?:\s*:\s*\w{1,12})?    # A type annotation
        \s*(?::=|=>|[:=])\s*
        (?:['"`](?P<quoted>[^\s'"`]{12,200})['"`] | (?P<bare>[\w+/=-]{16,200})\s*$)""",
        re.IGNORECASE | re.VERBOSE,
    ),
)

MASKED_PATTERNS = (ACCESS_TOKEN, PRIVATE_KEY, URL_PASSWORD, AUTHORIZATION_HEADER)
"""What masking replaces, in this order."""

PROVIDER_DETECTORS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "mailchimp.MailchimpDetector",
    "npm.NpmDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
)
"""The plugins of detect-secrets that know a provider's format. Its guesses from entropy alone flag every hash.

Only the scan imports them: that takes a while, and every command uses masking.
"""
