"""Holding a shell script to a role's bash patterns. It catches mistakes; the sandbox is what confines."""

import re
import shlex

from epcv.roles.permissions import Rules

_TOKEN = re.compile(r"""'[^']*'?|"(?:[^"\\]|\\.)*+"?|\\.|\d?>&[\d-](?!\w)|&?>+&?|[;&|()`\n]|.""", re.DOTALL)
_HARMLESS_REDIRECTION = re.compile(r"\d?>&[\d-](?!\w)|[\d&]?>+ ?/dev/null(?!\S)")
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|[!{}]|if|then|elif|else|fi|while|until|do|done|time|command|exec|env|nohup")


def refused_command(script: str, rules: Rules) -> str | None:
    """The first command in `script` that the rules refuse."""
    if not rules.patterns:
        return None if rules.default else script
    for command in _commands(script):
        command = _HARMLESS_REDIRECTION.sub("", command).strip()
        # Where only listed commands are allowed, none of them may be turned into a way to write.
        if not rules.default and any(token.lstrip("&")[:1] == ">" for token in _TOKEN.findall(command)):
            return command
        if (bare := _without_prefixes(command)) and not rules.allows(command, bare):
            return command
    return None


def _commands(script: str) -> list[str]:
    commands, inner = [""], []
    for token in _TOKEN.findall(script):
        if token in (";", "&", "|", "(", ")", "`", "\n"):
            commands.append("")
        elif token != "\\\n":
            commands[-1] += token
        if token.startswith('"'):
            for dollar, backtick in re.findall(r"\$\(([^)]*)|`([^`]*)`", token):
                inner += _commands(dollar or backtick)
    return commands + inner


def _without_prefixes(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    while words and _BEFORE_THE_PROGRAM.fullmatch(words[0]):
        del words[0]
    return " ".join(words)
