"""The logins that each agent program has here, in the order in which it prefers them. No secret leaves this module."""

import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

from epcv.blocks.agents.base import Login
from epcv.blocks.agents.program import folder
from epcv.formats.markup import jsonc

_CLAUDE_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Vertex AI", "FOUNDRY": "Microsoft Foundry"}
_OPENCODE_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "github-copilot": ("GITHUB_TOKEN",),
    "gitlab": ("GITLAB_TOKEN",),
}


def read_settings(path: Path) -> dict[str, Any]:
    """Return a program's TOML or JSON file. One that is absent or broken is empty: the program will report that."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = tomllib.loads(text) if path.suffix == ".toml" else jsonc.loads(text)
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def setting(files: list[Path], *keys: str) -> Any:
    """Return a nested value from the last of the files that has it, or None."""
    for path in reversed(files):
        value: Any = read_settings(path)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def claude_logins(home: Path, files: list[Path]) -> list[Login]:
    """Return Claude Code's logins. Without a terminal, it prefers any key to a subscription, and does not ask."""
    configured = setting(files, "env")
    configured = configured if isinstance(configured, dict) else {}
    variables = {**os.environ, **configured}
    for suffix, cloud in _CLAUDE_CLOUDS.items():
        if str(variables.get(f"CLAUDE_CODE_USE_{suffix}")).lower() in ("1", "true", "yes", "on"):
            token = _keys("AWS_BEARER_TOKEN_BEDROCK") if suffix == "BEDROCK" else []
            return token or [Login(f"your {cloud} account")]

    logins = []
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if configured.get(name):
            logins.append(Login(f"the {name} in Claude Code's settings"))
        logins += _keys(name)
    if setting(files, "apiKeyHelper"):
        logins.append(Login("the key from Claude Code's `apiKeyHelper`"))
    logins += _keys("CLAUDE_CODE_OAUTH_TOKEN")
    # On macOS the login itself is in the keychain, and only the account is in a file.
    account = read_settings(folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    stored = read_settings(home / ".credentials.json")
    if account.get("oauthAccount") or account.get("primaryApiKey") or stored.get("claudeAiOauth"):
        logins.append(Login("your Claude Code login"))
    return logins


def codex_logins(home: Path) -> list[Login]:
    """Return Codex's logins. `codex exec` takes a key from CODEX_API_KEY, and not from OPENAI_API_KEY."""
    config = [home / "config.toml"]
    provider = str(setting(config, "model_provider") or "openai")
    if provider != "openai" and not setting(config, "model_providers", provider, "requires_openai_auth"):
        variable = setting(config, "model_providers", provider, "env_key")
        return _keys(str(variable)) if variable else []

    logins = _keys("CODEX_API_KEY")
    stored = read_settings(home / "auth.json")
    if stored.get("OPENAI_API_KEY") and stored.get("auth_mode") != "chatgpt":
        logins.append(Login("the key that `codex login` stored"))
    elif stored.get("tokens"):
        logins.append(Login("your ChatGPT login"))
    return logins


def copilot_logins(home: Path) -> list[Login]:
    """Return Copilot's logins. It prefers any token to the login that it has stored."""
    if os.environ.get("COPILOT_PROVIDER_BASE_URL"):
        keys = _keys("COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY")
        if os.environ.get("COPILOT_PROVIDER_API_KEY_COMMAND"):
            return []  # The command may print any key.
        return keys or [Login("your account at COPILOT_PROVIDER_BASE_URL")]

    logins = _keys("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
    if read_settings(home / "config.json").get("loggedInUsers"):
        logins.append(Login("your Copilot login"))
    if _is_logged_in_to_gh():
        logins.append(Login("your `gh` login"))
    return logins


def gemini_logins(files: list[Path]) -> list[Login]:
    """Return Gemini CLI's login. The method in its settings comes before any variable."""
    method = setting(files, "security", "auth", "selectedType") or _gemini_method_in_environment()
    match method:
        case "oauth-personal":
            return [Login("your Google login")]
        case "vertex-ai":
            return _keys("GOOGLE_API_KEY") or [Login("your Google Cloud project")]
        case "gemini-api-key" | None:
            return _keys("GEMINI_API_KEY")
    return []


def opencode_logins(model: str | None, data: Path, files: list[Path]) -> list[Login]:
    """Return OpenCode's logins for a model. Without a model, it chooses among all the providers that it can reach."""
    provider = str(model or setting(files, "model") or "").partition("/")[0]
    logins = []
    if key := setting(files, "provider", provider, "options", "apiKey"):
        named = re.fullmatch(r"\{env:(\w+)\}", str(key))
        logins += _keys(named[1]) if named else [Login(f"the key for {provider} in OpenCode's settings")]
    if provider in read_settings(data / "auth.json"):
        logins.append(Login(f"your OpenCode login for {provider}"))
    return logins + _keys(*_OPENCODE_KEYS.get(provider, ()))


def _keys(*variables: str) -> list[Login]:
    """Return a login for each of the variables that is set."""
    return [Login.key(name) for name in variables if os.environ.get(name, "").strip()]


def _is_logged_in_to_gh() -> bool:
    config = os.environ.get("GH_CONFIG_DIR") or folder("XDG_CONFIG_HOME", ".config") / "gh"
    try:
        hosts = Path(config, "hosts.yml").read_bytes()
    except OSError:
        return False
    host = os.environ.get("COPILOT_GH_HOST") or os.environ.get("GH_HOST") or "github.com"
    return os.fsencode(f"{host}:") in hosts.splitlines() and shutil.which("gh") is not None


def _gemini_method_in_environment() -> str | None:
    if os.environ.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    if os.environ.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return None
