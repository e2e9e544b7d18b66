"""The token that a person is logged in with in `gh` or `glab`."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from epcv.change.trusted_sites import host_of
from epcv.workspace.masking import register_secret
from epcv.workspace.process.runner import Runner

GH = ("gh", "auth", "token", "--hostname")
GLAB = ("glab", "config", "get", "token", "--host")
# The programs would print one of these instead of their login, whichever host it is meant for.
_VARIABLES = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"),
)
_SECONDS = 30


def login_token(command: tuple[str, ...], url: str, api_url: str | None) -> SecretStr | None:
    """Return the token that `command` prints for the host of `url`, or None if it has none.

    Nobody chose this token for epcv, so it is not offered to an `api_url` on another host.
    """
    host = host_of(url)
    if api_url and host_of(api_url) not in (host, f"api.{host}"):
        return None
    if port := urlsplit(url).port:
        host = f"{host}:{port}"
    # Outside the repository, glab reads only the person's own settings.
    result = Runner().run(
        [*command, host], cwd=Path("/"), timeout=_SECONDS, env=dict.fromkeys(_VARIABLES), separate_stderr=True
    )
    words = result.stdout.split()
    if not result.ok or len(words) != 1:
        return None
    register_secret(words[0])
    return SecretStr(words[0])
