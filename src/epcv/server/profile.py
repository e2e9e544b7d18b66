"""The user's Prefect settings, read from the places that Prefect reads, without importing it."""

import io
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from epcv.errors import ConfigError
from epcv.files import read_text
from epcv.server.address import Connection

Source = tuple[str, Mapping[str, str]]
"""Where settings came from, in words, and their values by variable name."""

_SHIPPED_PROFILES = {"local": {"PREFECT_API_URL": "http://127.0.0.1:4200/api"}}
_PREFECT_TABLE = re.compile(r"^[\s\[]*tool\.prefect\b", re.MULTILINE)


class UserSettings:
    """The settings of the environment, the current folder's files and the active profile. The first of these wins."""

    def __init__(self) -> None:
        self.dotenv = _dotenv()
        """The Prefect variables in the current folder's .env."""
        self.toml_files: dict[str, str] = {}
        """The text of each TOML file in the current folder that has Prefect settings, by name."""
        self._sources: list[Source] = [("the environment", _flat(os.environ)), (".env", self.dotenv)]
        self._add_toml_file("prefect.toml", _toml(Path("prefect.toml")))
        self._add_toml_file("pyproject.toml", _pyproject_settings())
        self._sources.append(self._profile())

    def get(self, name: str) -> str | None:
        """Return a setting's value, or None if it is unset or empty."""
        for _, values in self._sources:
            if name in values:
                return values[name] or None
        return None

    def origin(self, name: str) -> str | None:
        """Return where a setting comes from, in words."""
        for origin, values in self._sources:
            if name in values:
                return origin
        return None

    def connection(self) -> Connection | None:
        """Return the server that the settings name, if any."""
        url = (self.get("PREFECT_API_URL") or "").strip().rstrip("/")
        if not url:
            return None
        if not _is_web_address(url):
            raise ConfigError(
                f"PREFECT_API_URL in {self.origin('PREFECT_API_URL')} is not an address like http://host:4200/api. "
                "Correct it, or use epcv's own server with --local."
            )
        ui_url = self.get("PREFECT_UI_URL") or _ui_url(url)
        return Connection(url, ui_url, self.get("PREFECT_API_AUTH_STRING"), self.get("PREFECT_API_KEY"))

    def headers(self) -> dict[str, str]:
        """Return the custom headers for every request."""
        try:
            headers = json.loads(self.get("PREFECT_CLIENT_CUSTOM_HEADERS") or "{}")
            return {name: str(value) for name, value in headers.items()}
        except (ValueError, AttributeError) as error:
            raise ConfigError("PREFECT_CLIENT_CUSTOM_HEADERS must be a JSON object.") from error

    def home(self) -> Path:
        return Path(os.path.expanduser(self.get("PREFECT_HOME") or "~/.prefect"))

    def profiles_path(self) -> Path:
        home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
        return Path(os.path.expanduser(self.get("PREFECT_PROFILES_PATH") or home / "profiles.toml"))

    def _add_toml_file(self, name: str, settings: Mapping[str, Any]) -> None:
        if settings:
            self.toml_files[name] = read_text(Path(name))
            self._sources.append((name, _flat(settings, "PREFECT_")))

    def _profile(self) -> Source:
        """Return the active profile's settings."""
        saved = _toml(self.profiles_path())
        active = os.environ.get("PREFECT_PROFILE") or saved.get("active", "")
        profiles = saved.get("profiles", {}) if saved else _SHIPPED_PROFILES
        return f"the Prefect profile '{active}'", _flat(profiles.get(active, {}))


def _dotenv() -> dict[str, str]:
    """Return the Prefect variables in .env."""
    text = _text_if_readable(Path(".env"))
    # The parser warns about each line that it does not understand, and most such files are not meant for Prefect.
    if "PREFECT_" not in text.upper():
        return {}
    from dotenv import dotenv_values

    variables = _flat(dotenv_values(stream=io.StringIO(text)))
    return {name: value for name, value in variables.items() if name.startswith("PREFECT_")}


def _pyproject_settings() -> dict[str, Any]:
    """Return [tool.prefect]. A file without it may be broken, since fixing that can be the change's own task."""
    path = Path("pyproject.toml")
    try:
        settings = _toml(path)["tool"]["prefect"]
    except (KeyError, TypeError):
        return {}
    except ConfigError:
        if _PREFECT_TABLE.search(_text_if_readable(path)):
            raise
        return {}
    return settings if isinstance(settings, dict) else {}


def _text_if_readable(path: Path) -> str:
    """Return a regular file's text, or nothing. Opening a named pipe would wait, or make a secret manager prompt."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        return read_text(path)
    return ""


def _toml(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(read_text(path))
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"Prefect reads its settings from {path.absolute()}, which is unreadable: {error}. "
            "Correct it, or use epcv's own server with --local."
        ) from error


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Return a table's values by variable name. A nested table is given both as JSON and key by key."""
    found: dict[str, str] = {}
    for key, value in table.items():
        name = f"{prefix}{key.upper()}"
        if isinstance(value, dict):
            found[name] = json.dumps(value, default=str)
            found |= _flat(value, f"{name}_")
        elif value is not None:
            found[name] = str(value)
    return found


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _ui_url(api_url: str) -> str:
    """Return the UI's usual address for that of an API, on Prefect Cloud too."""
    url = api_url.replace("https://api.prefect.cloud/api", "https://app.prefect.cloud").removesuffix("/api")
    return (
        url.replace("/api/accounts/", "/accounts/")
        .replace("/accounts/", "/account/")
        .replace("/workspaces/", "/workspace/")
    )
