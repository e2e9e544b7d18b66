"""Checks a shell script against a role's bash patterns. This catches mistakes; only the sandbox confines."""

import re
import shlex

from epcv.roles.permissions import Rules

_TOKEN = re.compile(r"""'[^']*'?|"(?:[^"\\]|\\.)*+"?|\\.|\d?>&[\d-](?!\w)|&?>+&?|[;&|()`\n]|.""", re.DOTALL)
_HARMLESS_REDIRECTION = re.compile(r"\d?>&[\d-](?!\w)|[\d&]?>+ ?/dev/null(?!\S)")
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|[!{}]|if|then|elif|else|fi|while|until|do|done|time|command|exec|env|nohup")


def refused_command(script: str, rules: Rules) -> str | None:
    """Return the first command in `script` that the rules refuse, if there is one."""
    if not rules.patterns:
        return None if rules.default else script
    for command in _commands(script):
        command = _HARMLESS_REDIRECTION.sub("", command).strip()
        # Where only listed commands are allowed, none of them may be turned into a way to write.
        if not rules.default and _redirects_output(command):
            return command
        bare = _without_prefixes(command)
        if bare and not rules.allows(command, bare):
            return command
    return None


def _redirects_output(command: str) -> bool:
    return any(token.lstrip("&").startswith(">") for token in _TOKEN.findall(command))


def _commands(script: str) -> list[str]:
    """Split a script into its simple commands, followed by those that are substituted inside double quotes."""
    commands = [""]
    inner = []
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
    """Return the command from its program's name on, without variables, keywords and quotes."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    while words and _BEFORE_THE_PROGRAM.fullmatch(words[0]):
        del words[0]
    return " ".join(words)
