"""A repository's address, and the name under which a server knows it."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from epcv.change.plan import digest
from epcv.config.model import Config
from epcv.config.team import NAME
from epcv.errors import ConfigError
from epcv.text import slug
from epcv.workspace.git.commands import Git

_SCP_FORM = re.compile(r"(?:[\w.+-]+@)?([\w][\w.-]*):(?!:|//)(.+)")
_SCHEMES = ("https", "http", "ssh", "git", "file")


@dataclass(frozen=True)
class Place:
    """Where workers find a checkout's repository."""

    name: str
    url: str
    remote: str | None
    """None if it has no remote: workers then clone from the checkout, and push into it."""

    @classmethod
    def of(cls, git: Git, config: Config) -> "Place":
        remote = config.forge.remote
        if url := git.setting(f"remote.{remote}.url"):
            is_path = "://" not in url and not _SCP_FORM.fullmatch(url)
            url = str((git.root / Path(url).expanduser()).resolve()) if is_path else without_login(url)
        address = url or str(git.common_directory).removesuffix("/.git")
        return cls(config.team.name or name_for(address), address, remote if url else None)

    def is_meant_by(self, parameter: str) -> bool:
        return parameter == self.name or (not is_name(parameter) and identity(parameter) == identity(self.url))


def is_name(text: str) -> bool:
    return bool(re.fullmatch(NAME, text))


def without_login(url: str) -> str:
    """Over HTTP a token may stand in the user name's place; SSH needs its user name."""
    if "://" not in url or "@" not in (parts := urlsplit(url)).netloc:
        return url
    user = f"{parts.username}@" if parts.scheme == "ssh" else ""
    return parts._replace(netloc=user + parts.netloc.rpartition("@")[2]).geturl()


def require_address(url: str) -> None:
    if without_login(url) != url:
        raise ConfigError("The repository's URL holds a login. Remove it, and use: epcv deploy --secret EPCV_GIT_TOKEN")
    if not (url.startswith("/") or _SCP_FORM.fullmatch(url) or url.partition("://")[0] in _SCHEMES):
        raise ConfigError(f"{url!r} is no repository. Give a git URL, an absolute path, or a name from `epcv deploy`.")


def identity(url: str) -> str:
    """The same for a repository's SSH and HTTPS addresses."""
    if "://" in url:
        host, path = urlsplit(url).hostname or "", urlsplit(url).path
    else:
        host, path = found.groups() if (found := _SCP_FORM.fullmatch(url)) else ("", url)
    path = path.strip("/").removesuffix(".git").rstrip("/")
    return f"{host}/{path}".lower() if host else f"/{path}"


def name_for(url: str) -> str:
    return f"{slug(identity(url).rpartition('/')[2], 30) or 'repository'}-{digest(identity(url))[:6]}"
