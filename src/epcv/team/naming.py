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
        """Return the place of a checkout: its forge remote or, without one, the checkout itself."""
        url = _remote_url(git, config.forge.remote)
        if url:
            remote = config.forge.remote
        else:
            remote = None
            url = str(git.common_directory).removesuffix("/.git")
        return cls(config.team.name or name_for(url), url, remote)

    def is_meant_by(self, parameter: str) -> bool:
        """Return whether a deployment's `repository` parameter, a name or an address, stands for this place."""
        if parameter == self.name:
            return True
        return not is_name(parameter) and identity(parameter) == identity(self.url)


def is_name(text: str) -> bool:
    """Return whether the text is a repository's name on a server, and not an address."""
    return bool(re.fullmatch(NAME, text))


def without_login(url: str) -> str:
    """Remove the login from a URL. Over HTTP a token may stand in the user name's place; SSH keeps its user name."""
    if "://" not in url:
        return url
    parts = urlsplit(url)
    if "@" not in parts.netloc:
        return url
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme == "ssh":
        host = f"{parts.username}@{host}"
    return parts._replace(netloc=host).geturl()


def require_address(url: str) -> None:
    """Refuse a URL that holds a login, and anything but a git URL or an absolute path."""
    if without_login(url) != url:
        raise ConfigError("The repository's URL holds a login. Remove it, and use: epcv deploy --secret EPCV_GIT_TOKEN")
    if not (url.startswith("/") or _SCP_FORM.fullmatch(url) or url.partition("://")[0] in _SCHEMES):
        raise ConfigError(f"{url!r} is no repository. Give a git URL, an absolute path, or a name from `epcv deploy`.")


def identity(url: str) -> str:
    """Return `host/path`, which is the same for a repository's SSH and HTTPS addresses."""
    host, path = _host_and_path(url)
    path = path.strip("/").removesuffix(".git").rstrip("/")
    if not host:
        return f"/{path}"
    return f"{host}/{path}".lower()


def name_for(url: str) -> str:
    """Return a repository's default name on a server, such as `shop-1a2b3c`."""
    repository = identity(url)
    readable = slug(repository.rpartition("/")[2], 30) or "repository"
    return f"{readable}-{digest(repository)[:6]}"


def _remote_url(git: Git, remote: str) -> str | None:
    """Return a remote's address as a worker needs it: a URL without its login, or an absolute path."""
    url = git.setting(f"remote.{remote}.url")
    if not url:
        return None
    if "://" in url or _SCP_FORM.fullmatch(url):
        return without_login(url)
    return str((git.root / Path(url).expanduser()).resolve())


def _host_and_path(url: str) -> tuple[str, str]:
    if "://" in url:
        parts = urlsplit(url)
        return parts.hostname or "", parts.path
    if match := _SCP_FORM.fullmatch(url):
        return match[1], match[2]
    return "", url
