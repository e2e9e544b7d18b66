"""The Python API: its names, how they are loaded, and its page."""

import ast
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import epcv

PAGE = (Path(__file__).parents[1] / "docs/python-api.md").read_text()
# Users import these, so a name is only ever added.
NAMES = """
    deployed_change deployed_batch deployed_nightly deployed_watch
    Repository ApiAgent ClaudeAgent CodexAgent CommandAgent
    CopilotAgent GeminiAgent OpenCodeAgent GitHubIssues Jira Linear GitHubPullRequests GitLabMergeRequests Agent
    AgentCall AgentFailure AgentResult AgentSettings Role Usage Tracker Issue Comment Forge PullRequest Format Mark
    Plan Phase Task Capabilities PlanStatus Rule Attempt Ruling EpcvError Refused ConfigError PlanError Stopped
    Interrupted RateLimited GitError ServiceError Exit AcpAgent GiteaPullRequests
"""


def python(script):
    return subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_names_are_the_declared_ones():
    assert sorted(epcv.__all__) == sorted(NAMES.split())
    assert set(epcv.__all__) <= set(dir(epcv))


def test_each_name_is_what_a_type_checker_takes_it_for():
    source = ast.parse(Path(epcv.__file__).read_text())
    for_type_checkers = next(node for node in source.body if isinstance(node, ast.If))
    declared = {
        alias.asname or alias.name: pkgutil.resolve_name(f"{statement.module}:{alias.name}")
        for statement in for_type_checkers.body
        for alias in statement.names
    }
    assert {name: getattr(epcv, name) for name in epcv.__all__} == declared


def test_a_misspelled_name_is_an_error():
    with pytest.raises(ImportError, match="Agnet"):
        from epcv import Agnet  # noqa: F401


def test_importing_the_package_loads_no_library():
    loaded = python("import sys, epcv; print(*sys.modules)").split()
    assert "epcv" in loaded
    assert not {"prefect", "pydantic", "httpx", "git"} & set(loaded)


def test_errors_formats_and_rules_load_no_prefect():
    loaded = python("import sys; from epcv import EpcvError, Format, Rule; print(*sys.modules)").split()
    assert "prefect" not in loaded


def test_the_page_has_every_name():
    assert [name for name in epcv.__all__ if f"`{name}`" not in PAGE] == []


def test_the_example_prints_what_the_page_says():
    example, output = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", PAGE, re.DOTALL).groups()
    assert python(example) == output
