"""Running a checkout's commands in a copy of it, although they and their environment name the checkout's folder."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from epcv.workspace.process.runner import Command, Result, Runner

# These tools keep a project's environment elsewhere, under a hash of the project's folder.
_ENVIRONMENT_QUERIES = {"poetry.lock": "poetry env info --path", "Pipfile": "pipenv --venv"}
_QUERY_SECONDS = 60


@dataclass(frozen=True)
class Relocation:
    """The folder of a checkout, and that of its copy."""

    checkout: Path
    copy: Path

    def to_copy(self, text: str) -> str:
        """Return the text with each path into the checkout leading into the copy."""
        return self._paths_into_checkout.sub(lambda _: str(self.copy), text)

    def to_checkout(self, text: str) -> str:
        """Return the text with each path into the copy leading into the checkout."""
        return text.replace(str(self.copy), str(self.checkout))

    @cached_property
    def _paths_into_checkout(self) -> re.Pattern[str]:
        # The copy may be inside the checkout's folder, if that is the home folder.
        is_not_copy = f"(?!{re.escape(str(self.copy))})"
        return re.compile(rf"(?:(?<![\w./~-])|(?<=file://)){is_not_copy}{re.escape(str(self.checkout))}(?![\w.-])")


class RelocatingRunner(Runner):
    """Runs commands so that they use the copy wherever they would have used the checkout."""

    def __init__(self, records: Path, relocation: Relocation) -> None:
        super().__init__(records)
        self._relocation = relocation
        self._environments: dict[Path, dict[str, str]] = {}

    def run(self, command: Command, *, cwd: Path, **options: Any) -> Result:
        """Run as `Runner.run` does. Paths in the output lead into the checkout, because the copy will be gone."""
        if cwd not in self._environments:
            self._environments[cwd] = self._environment(cwd)
        options["env"] = {**self._environments[cwd], **(options.get("env") or {})}
        if isinstance(command, str):
            command = self._relocation.to_copy(command)
        result = super().run(command, cwd=cwd, **options)
        return replace(result, stdout=self._relocation.to_checkout(result.stdout))

    def _environment(self, cwd: Path) -> dict[str, str]:
        """Return the variables that must differ for a command in this folder of the copy."""
        relocation = self._relocation
        variables = {}
        for name, value in (self._managed_environment(cwd) | dict(os.environ)).items():
            moved = relocation.to_copy(value)
            if moved != os.environ.get(name):
                variables[name] = moved

        python_path = [str(self._site_folder), relocation.to_copy(os.environ.get("PYTHONPATH", ""))]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
        variables["EPCV_CHECKOUT"] = str(relocation.checkout)
        variables["EPCV_CHECKOUT_COPY"] = str(relocation.copy)
        if "CARGO_TARGET_DIR" in os.environ:
            # A mutant must not be built where the user's own builds are.
            variables["CARGO_TARGET_DIR"] = str(relocation.copy / ".git" / "cargo-target")
        uv_environment = cwd / relocation.to_copy(os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv"))
        if uv_environment.exists() and not uv_environment.resolve().is_relative_to(relocation.copy):
            # `uv run` would install the copy into the user's own environment.
            variables["UV_NO_SYNC"] = "1"
        return variables

    def _managed_environment(self, cwd: Path) -> dict[str, str]:
        """Return the variable that makes Poetry or Pipenv use the environment that it has for the checkout."""
        folder = Path(self._relocation.to_checkout(str(cwd)))
        for marker, query in _ENVIRONMENT_QUERIES.items():
            if not (folder / marker).is_file():
                continue
            answer = super().run(query, cwd=folder, timeout=_QUERY_SECONDS, separate_stderr=True)
            if answer.ok and answer.stdout.strip():
                return {"VIRTUAL_ENV": answer.stdout.strip()}
        return {}

    @cached_property
    def _site_folder(self) -> Path:
        """A folder with the module that redirects editable installs. It is in the copy, which a sandbox can read."""
        folder = self._relocation.copy / ".git" / "site"
        folder.mkdir()
        shutil.copy(Path(__file__).with_name("redirect_imports.py"), folder / "sitecustomize.py")
        return folder
