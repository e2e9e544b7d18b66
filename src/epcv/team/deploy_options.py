"""What `epcv deploy` was asked for, and the checks on it."""

import os
import re
import zoneinfo
from dataclasses import dataclass
from pathlib import Path

from epcv.errors import Refused
from epcv.team.naming import require_address

NO_SCHEDULE = "off"


@dataclass(frozen=True)
class DeployOptions:
    """The options of `epcv deploy`. None leaves a setting as it is."""

    cron: str | None
    timezone: str | None
    secrets: list[str]
    """The names of environment variables."""
    pool: str | None
    agent_calls: int | None
    night: dict[str, float]
    """Parameters of the nightly flow."""
    url: str | None
    base: str | None

    def check(self) -> None:
        """Refuse what can be found wrong without a server."""
        for variable in self.secrets:
            _require_secret_variable(variable)
        if self.timezone is not None and self.timezone not in zoneinfo.available_timezones():
            raise Refused(f"--timezone {self.timezone} is no time zone. Write it as Europe/Berlin, or UTC.")
        if self.pool is not None:
            require_pool_name(self.pool)
        if self.url is not None:
            require_address(self.url)


def require_pool_name(name: str) -> None:
    """Refuse a name that Prefect would not take for a work pool."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) or name.lower().startswith("prefect"):
        raise Refused(
            f"--pool {name} cannot name a pool. Use letters, digits and hyphens, and not prefect at the start."
        )


def own_timezone() -> str:
    """Return the name of this machine's time zone, or UTC if it has none."""
    from_variable = os.environ.get("TZ", "").lstrip(":")
    from_link = str(Path("/etc/localtime").resolve()).rpartition("zoneinfo/")[2]
    known = zoneinfo.available_timezones() | {"UTC"}
    for name in (from_variable, from_link):
        if name in known:
            return name
    return "UTC"


def _require_secret_variable(variable: str) -> None:
    """Refuse a bad argument of --secret. An unknown one is not quoted, since it may be the secret itself."""
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) or variable.startswith("PREFECT_"):
        raise Refused("--secret takes a variable's name, such as ANTHROPIC_API_KEY, and none of Prefect's own.")
    if variable in ("JIRA_URL", "GH_HOST", "GITLAB_HOST"):
        raise Refused(f"{variable} is no secret, and commits name it. Give it as url in epcv.toml instead.")
    if not os.environ.get(variable, "").strip():
        raise Refused("--secret reads the variable that it names, and one of those is not set. Export it first.")
