"""The files of a plan that the coder's agent will refuse to write."""

from collections.abc import Iterable

from epcv.change.plan import Task
from epcv.config.model import CONFIG_FILE, Config
from epcv.paths import matching, normal_path

# Claude Code's "protected paths". No rule allows them, and nobody is there to answer its question.
_CLAUDE_PROTECTS = (
    *(".cargo", ".claude", "**/.config/git", ".devcontainer", ".husky", ".idea", ".mvn", ".vscode", ".yarn"),
    *(".gitconfig", ".gitmodules", ".pre-commit-config.yaml"),
    *("lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml"),
    *(".bashrc", ".bash_aliases", ".bash_login", ".bash_logout", ".bash_profile", ".profile", ".envrc"),
    *(".zshrc", ".zlogin", ".zlogout", ".zprofile", ".zshenv"),
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".pnp.cjs", ".pnp.loader.mjs", ".pnpmfile.cjs"),
    *("bunfig.toml", ".bunfig.toml", ".bazelrc", ".bazelversion", ".bazeliskrc"),
    *("gradle-wrapper.properties", "maven-wrapper.properties"),
    *(".devcontainer.json", ".ripgreprc", "pyrightconfig.json", ".mcp.json", ".claude.json"),
)


def unwritable_files_notice(tasks: Iterable[Task], config: Config) -> str:
    """Return a notice of the tasks that list such a file, or nothing if none does."""
    if config.agent.for_role("coder").kind != "claude":
        return ""
    found = []
    for task in tasks:
        files = matching(_CLAUDE_PROTECTS, map(normal_path, task.files))
        if files and task.action != "terminal":
            found.append(f"{', '.join(files)} (task {task.id})")
    if not found:
        return ""
    return (
        f"Claude Code refuses to write {'; '.join(found)} when nobody is there to allow it. Make those edits "
        f"yourself first, or choose another kind under [agent.coder] in {CONFIG_FILE}."
    )
