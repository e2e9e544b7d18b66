"""Importing Prefect so that the project's files cannot stop it."""

import contextlib
import importlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from epcv.errors import ConfigError


def import_prefect(settings_files: Mapping[str, str]) -> None:
    """Import Prefect in a temporary folder that holds only these files, given as text by name.

    Prefect loads its settings at import from .env, prefect.toml and pyproject.toml in the current folder, and has no
    option to leave them out. It fails on one that is not valid UTF-8 or TOML, and waits for ever on a named pipe.
    """
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), _without_missing_certificates():
        for name, text in settings_files.items():
            Path(name).write_text(text, encoding="utf-8")
        try:
            importlib.import_module("prefect.context")
        except ValueError as error:
            raise ConfigError(f"A Prefect setting is not valid: {_fault(error)}. Correct it, or remove it.") from error


@contextlib.contextmanager
def _without_missing_certificates() -> Iterator[None]:
    """Hide an SSL_CERT_FILE that names no file, for which the import prints a traceback. A local run needs no TLS."""
    file = os.environ.get("SSL_CERT_FILE")
    if not file or os.path.isfile(file):
        yield
        return
    del os.environ["SSL_CERT_FILE"]
    try:
        yield
    finally:
        os.environ["SSL_CERT_FILE"] = file


def _fault(error: ValueError) -> str:
    """Describe the error without the setting's value, which may be a secret."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    name = ".".join(str(part) for part in first["loc"])
    return f"{name} in {error.title} ({first['msg']})"
