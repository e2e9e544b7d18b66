"""What a role may do, with OpenCode's meaning: the last pattern that matches decides."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

_WRITING_TOOLS = ("write", "edit", "patch", "multiedit", "apply_patch")
# Nobody is there to answer, so `ask` refuses.
_DECISIONS = {"allow": True, "ask": False, "deny": False}


def wildcard_regex(pattern: str, any_character: str = ".") -> str:
    """Translate a pattern to a regular expression.

    `*` is any text and `?` one character. "git push *" also matches a bare "git push".
    """
    if pattern.endswith(" *"):
        # An empty alternative, because Gemini CLI rejects one quantifier inside another.
        return f"{wildcard_regex(pattern[:-2], any_character)}(?:| {any_character}*)"
    signs = {"*": f"{any_character}*", "?": any_character, " ": " "}
    return "".join(signs.get(sign) or re.escape(sign) for sign in re.sub(r"\*+", "*", pattern))


@dataclass(frozen=True)
class Rules:
    """What a role may do with one tool: a default, and patterns that make exceptions."""

    default: bool
    patterns: tuple[tuple[str, bool], ...] = ()
    """Exceptions, in order: a pattern, and whether it allows."""

    @property
    def usable(self) -> bool:
        """Whether anything at all is allowed."""
        return self.default or bool(self.allowed)

    @property
    def allowed(self) -> list[str]:
        return [pattern for pattern, allows in self.patterns if allows]

    @property
    def denied(self) -> list[str]:
        return [pattern for pattern, allows in self.patterns if not allows]

    def allows(self, *spellings: str) -> bool:
        """Return whether a command or path is allowed. A pattern may match any of its spellings."""
        for pattern, allows in reversed(self.patterns):
            if any(re.fullmatch(wildcard_regex(pattern), spelling, re.DOTALL) for spelling in spellings):
                return allows
        return self.default

    def then(self, pattern: str, allows: bool) -> "Rules":
        """Return these rules with one more pattern at the end. A pattern that matches everything replaces them."""
        if not pattern.strip("*"):
            return Rules(allows)
        earlier = tuple(entry for entry in self.patterns if entry[0] != pattern)
        if not earlier and allows == self.default:
            return Rules(allows)
        return Rules(self.default, (*earlier, (pattern, allows)))


@dataclass(frozen=True)
class Permissions:
    """The rules for each of a role's tools."""

    read: Rules = Rules(True)
    glob: Rules = Rules(True)
    grep: Rules = Rules(True)
    edit: Rules = Rules(True)
    """Every tool that writes files."""
    bash: Rules = Rules(True)
    webfetch: Rules = Rules(True)

    def by_tool(self) -> dict[str, Rules]:
        return {tool.name: getattr(self, tool.name) for tool in fields(self)}

    def updated(self, tools: object, permission: object) -> "Permissions":
        """Apply a role file's `tools` and then its `permission`, or raise ValueError. Unknown tools are ignored."""
        rules = self.by_tool()
        for name, enabled in _switches(tools).items():
            for tool in self._named(name):
                current = getattr(self, tool)
                # Switching on a tool that is already usable keeps its patterns.
                rules[tool] = current if enabled and current.usable else Rules(enabled)
        for name, setting in _table(permission, "permission").items():
            key = f"permission.{name}"
            for tool in self._named(str(name)):
                for pattern, decision in _table(setting, key).items():
                    rules[tool] = rules[tool].then(str(pattern), _allows(decision, key))
        return replace(self, **rules)

    def _named(self, name: str) -> list[str]:
        """Return the tools that a name or a pattern in a role file means."""
        name = name.lower()
        if name in _WRITING_TOOLS:
            name = "edit"
        return [tool for tool in self.by_tool() if re.fullmatch(wildcard_regex(name), tool)]


def _switches(tools: object) -> dict[str, bool]:
    if tools is None:
        return {}
    if not isinstance(tools, Mapping) or not all(isinstance(value, bool) for value in tools.values()):
        raise ValueError("`tools` must give true or false for each tool, one to a line, such as `bash: false`")
    return {str(name): enabled for name, enabled in tools.items()}


def _table(setting: object, key: str) -> Mapping[Any, Any]:
    """Return a setting as a table. A single decision applies to everything."""
    if isinstance(setting, str | bool):
        return {"*": setting}
    if not isinstance(setting, Mapping | None):
        raise ValueError(f"`{key}` must be allow, ask or deny, or a table of those")
    return setting or {}


def _allows(decision: object, key: str) -> bool:
    if isinstance(decision, bool):
        return decision
    word = str(decision).strip().lower()
    if word not in _DECISIONS:
        raise ValueError(f"`{key}` has {decision!r}; use allow, ask or deny")
    return _DECISIONS[word]
