"""The user's Prefect settings, read from the places that Prefect reads, without importing it."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from epcv.errors import ConfigError
from epcv.files import read_text
from epcv.server.address import Connection

Source = tuple[str, Mapping[str, str]]
"""Where settings came from, in words, and their values by variable name."""

_SHIPPED_PROFILES = {"local": {"PREFECT_API_URL": "http://127.0.0.1:4200/api"}}


class UserSettings:
    """The first source that has a setting wins."""

    def __init__(self) -> None:
        self._sources: list[Source] = [("the environment", _flat(os.environ)), *_project_sources()]
        self._sources.append(self._profile())

    def get(self, name: str) -> str | None:
        return next((values[name] for _, values in self._sources if name in values), None) or None

    def origin(self, name: str) -> str | None:
        return next((origin for origin, values in self._sources if name in values), None)

    def connection(self) -> Connection | None:
        """The server that they name, if any."""
        if not (url := (self.get("PREFECT_API_URL") or "").strip().rstrip("/")):
            return None
        if not _is_web_address(url):
            raise ConfigError(
                f"PREFECT_API_URL in {self.origin('PREFECT_API_URL')} is not an address like http://host:4200/api. "
                "Correct it, or use epcv's own server with --local."
            )
        ui_url = self.get("PREFECT_UI_URL") or _ui_url(url)
        return Connection(url, ui_url, self.get("PREFECT_API_AUTH_STRING"), self.get("PREFECT_API_KEY"))

    def headers(self) -> dict[str, str]:
        try:
            return _flat_text(json.loads(self.get("PREFECT_CLIENT_CUSTOM_HEADERS") or "{}"))
        except (ValueError, AttributeError) as error:
            raise ConfigError("PREFECT_CLIENT_CUSTOM_HEADERS must be a JSON object.") from error

    def _profile(self) -> Source:
        home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
        path = Path(self.get("PREFECT_PROFILES_PATH") or home / "profiles.toml").expanduser()
        saved = _toml(path)
        active = os.environ.get("PREFECT_PROFILE") or saved.get("active", "")
        profiles = saved.get("profiles", {}) if saved else _SHIPPED_PROFILES
        return f"the Prefect profile '{active}'", _flat(profiles.get(active, {}))


def _project_sources() -> Iterator[Source]:
    """Prefect looks for these in the folder that it was started from."""
    if (path := Path(".env")).is_file() and os.access(path, os.R_OK) and b"PREFECT_" in path.read_bytes().upper():
        from dotenv import dotenv_values

        yield ".env", _flat(dotenv_values(path, encoding="latin-1"))
    yield "prefect.toml", _flat(_toml(Path("prefect.toml")), "PREFECT_")
    yield "pyproject.toml", _flat(_toml(Path("pyproject.toml")).get("tool", {}).get("prefect", {}), "PREFECT_")


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"Prefect reads its settings from {path.absolute()}, which is unreadable: {error}") from error


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in table.items():
        name = f"{prefix}{key.upper()}"
        if isinstance(value, dict):
            found |= {name: json.dumps(value, default=str)} | _flat(value, f"{name}_")
        elif value is not None:
            found[name] = str(value)
    return found


def _flat_text(table: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in table.items()}


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _ui_url(api_url: str) -> str:
    url = api_url.replace("https://api.prefect.cloud/api", "https://app.prefect.cloud").removesuffix("/api")
    return (
        url.replace("/api/accounts/", "/accounts/")
        .replace("/accounts/", "/account/")
        .replace("/workspaces/", "/workspace/")
    )
