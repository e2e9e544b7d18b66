"""Every error that epcv reports to a person, and the exit code it ends in.

EpcvError
├── Refused        2  nothing was started
│   ├── ConfigError
│   └── PlanError
└── Stopped        3  the same command continues
    ├── Interrupted
    ├── RateLimited
    ├── GitError
    └── ServiceError
"""

import errno
from datetime import datetime
from enum import IntEnum


class Exit(IntEnum):
    """The exit codes of the `epcv` command."""

    DONE = 0
    FAILED = 1
    REFUSED = 2
    STOPPED = 3


class EpcvError(Exception):
    """An error for a person. The message says what happened, where, and the command that fixes it."""

    exit_code = Exit.FAILED


class Refused(EpcvError):
    """The command was refused before any work was started."""

    exit_code = Exit.REFUSED


class ConfigError(Refused):
    """epcv.toml or a role file is missing, invalid or cannot work here."""


class PlanError(Refused):
    """A plan cannot be read, or cannot be run as it is written."""


class Stopped(EpcvError):
    """The work stopped part-way, and the same command continues it."""

    exit_code = Exit.STOPPED


class Interrupted(Stopped):
    """A signal, `epcv stop` or a cancellation in Prefect."""


class RateLimited(Stopped):
    """An agent's limit ends later than this run will wait."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


class GitError(Stopped):
    """A git command failed."""


class ServiceError(Stopped):
    """Prefect, a tracker or a forge failed or could not be reached."""


def explain(error: BaseException) -> str:
    """Describe any error in a line or two, with no traceback."""
    if isinstance(error, EpcvError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        where = f", at {error.filename}" if error.filename else ""
        return f"The disk is full{where}. Free some space."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, OSError) and error.strerror:
        return f"The operating system reports: {error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}. For the traceback, run again with EPCV_DEBUG=1."
