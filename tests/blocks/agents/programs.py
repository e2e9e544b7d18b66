"""Each agent, set up as its user would, in a fresh home folder, with a dummy key and the loopback model."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.blocks.agents.model import Tool

TOOLS = Path(__file__).parents[3] / ".tools/agents"
KEY = "dummy-key-for-the-loopback-model"
PROGRAMS = ("opencode", "claude", "codex", "copilot", "gemini")
BUILT_IN = ("api-anthropic", "api-openai")
ACP = ("acp-copilot", "acp-gemini")
"""Programs that are called through the Agent Client Protocol."""
AGENTS = PROGRAMS + BUILT_IN + ACP


@dataclass
class Setup:
    settings: dict
    """The [agent] table."""
    env: dict
    files: dict = field(default_factory=dict)
    """In the home folder."""


def _opencode(url):
    model = {"cost": {"input": 3, "output": 15}, "temperature": True}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
    config = {"share": "disabled", "autoupdate": False, "enabled_providers": ["mock"], "model": "mock/m"}
    config["provider"] = {"mock": provider | {"models": {"m": model}}}
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
    return Setup({"kind": "opencode"}, env, {".config/opencode/opencode.json": json.dumps(config)})


def _claude(url):
    off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY} | dict.fromkeys(off, "1")
    return Setup({"kind": "claude", "model": "claude-sonnet-4-5"}, env)


def _codex(url):
    config = f"""
        model_provider = "mock"
        check_for_update_on_startup = false
        web_search = "disabled"
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
    """
    return Setup({"kind": "codex", "model": "mock-model"}, {"MOCK_KEY": KEY}, {".codex/config.toml": config})


def _copilot(url):
    env = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_PROVIDER_API_KEY": KEY}
    # It unpacks 237 MB into each new cache folder, so the tests share one.
    env |= {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "XDG_CACHE_HOME": str(TOOLS / "cache")}
    return Setup({"kind": "copilot", "model": "mock-model"}, env)


def _gemini(url):
    config = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        # Its lists of files and of skills can differ between two starts, and with them the start of a request.
        "context": {"includeDirectoryTree": False},
        "skills": {"enabled": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return Setup({"kind": "gemini", "model": "gemini-2.5-pro"}, env, {".gemini/settings.json": json.dumps(config)})


def _api_anthropic(url):
    return Setup({"kind": "api", "model": "anthropic/claude-sonnet-4-6", "base_url": url}, {"ANTHROPIC_API_KEY": KEY})


def _api_openai(url):
    return Setup({"kind": "api", "model": "openai/mock-model", "base_url": f"{url}/v1"}, {"OPENAI_API_KEY": KEY})


def _acp_copilot(url):
    setup = _copilot(url)
    return replace(setup, settings={"kind": "acp", "command": ["copilot", "--acp", "--model", "mock-model"]})


def _acp_gemini(url):
    setup = _gemini(url)
    return replace(setup, settings={"kind": "acp", "command": ["gemini", "--acp"], "model": "gemini-2.5-pro"})


def program_of(name):
    """The program that an agent of the matrix starts."""
    return name.removeprefix("acp-")


def set_up(name, url, home):
    """Fill `home`, and give the settings and the whole environment."""
    setup = globals()[f"_{name.replace('-', '_')}"](url)
    home.mkdir(parents=True, exist_ok=True)
    for path, text in setup.files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    programs = TOOLS / "node_modules/.bin"
    # Without this, a program of the same name further along PATH would be run.
    is_installed = name in BUILT_IN or (programs / program_of(name)).exists()
    assert is_installed, "Install the programs first: tests/blocks/agents/install.sh"
    needed = [Path(found).parent for tool in ("node", "git", "bwrap") if (found := shutil.which(tool))]
    path = os.pathsep.join(map(str, [programs, Path(sys.executable).parent, *needed, "/usr/bin", "/bin"]))
    setup.env |= {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}
    return setup


def shell(name, command):
    """A call of this agent's shell tool."""
    return {
        "opencode": Tool("bash", {"command": command, "description": "Run it"}),
        "claude": Tool("Bash", {"command": command}),
        "codex": Tool("exec_command", {"cmd": command, "login": False}),
        "copilot": Tool("bash", {"command": command, "description": "Run it"}),
        "gemini": Tool("run_shell_command", {"command": command}),
    }.get(program_of(name), Tool("shell", {"command": command}))


def write(name, path, text):
    """A call of this agent's tool for writing a file."""
    added = "".join(f"+{line}\n" for line in text.splitlines())
    return {
        "opencode": Tool("write", {"filePath": str(path), "content": text}),
        "claude": Tool("Write", {"file_path": str(path), "content": text}),
        "codex": shell(
            "codex", f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\nEND"
        ),
        "copilot": Tool("create", {"path": str(path), "file_text": text}),
        "gemini": Tool("write_file", {"file_path": str(path), "content": text}),
    }.get(program_of(name), Tool("write", {"path": str(path), "content": text}))
