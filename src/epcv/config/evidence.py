"""The settings that decide what counts as evidence. They are top-level keys of epcv.toml."""

from typing import Any, Literal

from pydantic import PositiveFloat, model_validator

from epcv.config.base import Settings


class Check(Settings):
    run: str
    """A shell command that must exit 0."""
    paths: list[str] = []
    """Run it only for work that touches these, in .gitignore syntax."""
    cwd: str = "."
    when: Literal["task", "phase"] = "task"
    timeout: PositiveFloat | None = None
    exclusive: bool = False
    """Never run it beside another job's checks."""

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value


class EvidenceSettings(Settings):
    checks: list[Check] = []
    check_timeout: PositiveFloat = 1800
    """Seconds for a check, proof, hook, set-up command or terminal step."""
    allow_no_checks: bool = False
    """Go on although nothing will be tested."""
    protect: list[str] = []
    """Do-not-touch, in .gitignore syntax."""
