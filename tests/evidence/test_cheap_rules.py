"""The rules that run none of the project's commands."""

import base64
import random
import re
import string

import pytest

from epcv.evidence.secret_shapes import find_secrets
from tests.evidence.lab import failed, note, said

FILES = {"app.py": "x = 1\n", "config/prod.ini": "host = live\n"}


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Made here, so that this file holds nothing that looks like a secret."""
    return "".join(random.Random(length).choices(alphabet, k=length))


TOKEN = f"ghp_{noise(36)}"
HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"
KEY = f"{HEADER}\n{base64.encodebytes(random.Random(1).randbytes(300)).decode()}"
CONFLICT = f"{'<' * 7} ours\na\n{'=' * 7}\nb\n{'>' * 7} theirs\n"


@pytest.fixture
def project(lab):
    return lab(FILES, checks=["true"], protect=["config/**"], max_file_mb=0.01)


def test_an_empty_diff_fails_unless_it_is_explained(project):
    assert failed(project.examine()) == ["something done"]
    assert project.examine(task={"action": "terminal"}).failures == []
    evidence = project.examine(status="already_done")
    assert evidence.failures == [] and "already done" in evidence.warnings[0]
    assert failed(project.examine(status="already_done", task={"proof": ("false",)})) == ["proofs"]


def test_all_cheap_failures_come_together_and_no_check_is_paid_for(project):
    evidence = project.examine({"config/prod.ini": None, "app.py": CONFLICT, "key.pem": KEY, "big": "x" * 20_000})
    assert failed(evidence) == ["boundaries", "large files", "conflict markers", "secrets"]
    assert {result.rule: result.outcome for result in evidence.results}["checks"] == "not run"
    assert project.activity == []
    assert KEY.splitlines()[1] not in str(evidence)


def test_a_mode_change_and_a_hidden_edit_cross_the_boundary(project):
    assert "epcv.toml" in said(project.examine({"app.py": ""}, tampered=["epcv.toml"]))
    (project.root / "config/prod.ini").chmod(0o755)
    assert "config/prod.ini" in said(project.examine())


def test_the_verifier_hears_of_files_outside_the_list(project):
    evidence = project.examine({"app.py": "", "lib/a.py": "", "notes.txt": ""}, task={"files": ("./app.py", "lib/")})
    assert evidence.failures == []
    assert note(evidence, "boundaries").endswith("not in the task's list: notes.txt.")


@pytest.mark.parametrize(
    "line",
    [
        f"client('{TOKEN}')  # pragma: allowlist secret",
        f"AKIA{noise(16, string.ascii_uppercase)}",
        f'aws_secret_access_key = "{noise(40)}"',
        f"key: sk-ant-api03-{noise(80)}",
        f"stripe.key = 'sk_live_{noise(24)}'",
        f"API_KEY={noise(32, '0123456789abcdef')}",
        f'"password": "{noise(25)}"',
        f"postgres://app:{noise(14)}@db.acme.com/prod",
        '{"private_key": "' + KEY.replace("\n", "\\n") + '"}',
    ],
    ids=lambda line: line[:4],
)
def test_a_secret_is_found(line):
    assert find_secrets("settings.py", [(1, line)], in_test=False)


@pytest.mark.parametrize(
    "line",
    [
        f'"integrity": "sha512-{noise(86)}=="',
        f"rev = '{noise(40, '0123456789abcdef')}'",
        f"<img src='data:image/png;base64,{noise(500)}'>",
        "GITHUB_TOKEN=ghp_" + "x" * 36,
        "AKIAIOSFODNN7" + "EXAMPLE",
        "API_KEY=your-api-key-here-2024",
        'password = os.environ["DB_PASSWORD"]',
        "token = base64url_encode_sha256_v2",
        'secret: "projects/acme/secrets/db2-k8s-v1"',
        "postgres://app:s3cr3tpass@localhost:5432/dev",
        "https://oauth2:my-token@git.acme.com",
        "https://user:${PASSWORD}@git.acme.com",
        f'if text.startswith("{HEADER}"):',
    ],
    ids=lambda line: line[:12],
)
def test_a_hash_or_a_placeholder_is_not_a_secret(line):
    assert find_secrets("settings.py", [(1, line)], in_test=False) == []


def test_only_the_configuration_allows_a_known_one(lab, tmp_path):
    edits = {"app.py": f"t = '{TOKEN}'\n", ".gitattributes": "* -diff\n"}
    evidence = lab(FILES).examine(edits)
    assert "app.py:1" in said(evidence) and TOKEN not in str(evidence)
    allow = {
        "secrets": [re.search(r"fingerprint (\w+)", said(evidence))[1], "fixtures/"],
        "conflict_markers": ["*.md"],
        "large_files": ["big"],
    }
    (tmp_path / "repo").rename(tmp_path / "first")
    edits |= {"fixtures/key.pem": KEY, "merging.md": CONFLICT, "big": "x" * 20_000}
    assert lab(FILES, allow=allow, max_file_mb=0.01).examine(edits).failures == []


def test_what_was_there_already_may_be_moved(lab):
    files = {"a.py": f"t = '{TOKEN}'\n", "a.md": CONFLICT, "a.bin": "x" * 20_000}
    moved = dict.fromkeys(files) | {f"new/{name}": text for name, text in files.items()}
    assert lab(files, max_file_mb=0.01).examine(moved | {"b.md": "Heading\n=======\n"}).failures == []


@pytest.mark.parametrize(
    ("rule", "pattern"), [(".gitignore", "extra/"), (".git/info/exclude", "impl.py"), ("extra/.gitignore", "*")]
)
def test_source_behind_a_new_ignore_rule_fails_and_is_not_lost(project, rule, pattern):
    evidence = project.examine({rule: f"{pattern}\n", "extra/impl.py": "y = 2\n", "app.py": "import extra.impl\n"})
    assert failed(evidence) == ["hidden files"]
    assert f"extra/impl.py: `{pattern}` in {rule}" in said(evidence)
    if rule != ".gitignore":
        assert not (project.root / "extra/impl.py").exists()
        assert project.git("show", re.search(r"refs/epcv/\S+", said(evidence))[0] + ":extra/impl.py") == "y = 2"


def test_ignoring_what_tools_make_is_fine(project):
    edits = {".gitignore": "dist/\nnode_modules/\n", "dist/app.js": "1", "node_modules/a/index.js": "1"}
    evidence = project.examine(edits)
    assert (evidence.failures, evidence.warnings) == ([], [])


def test_a_build_folder_is_known_by_what_its_tool_puts_there(project):
    evidence = project.examine({"app.py": "", "target/.rustc_info.json": "{}", "target/debug/app": "x" * 20_000})
    assert evidence.failures == [] and project.changed(evidence) == {"app.py"}


def test_a_nested_repository_fails(project):
    project.write({"vendor/lib/a.py": "", "app.py": ""})
    project.git("init", "-q", "vendor/lib")
    assert "repository inside this one: vendor/lib/" in said(project.examine())


def test_an_edit_inside_a_submodule_fails(lab, tmp_path):
    library = lab({"lib.py": "x = 1\n"}).root.rename(tmp_path / "library")
    project = lab(FILES)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    project.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Add the library")
    project.workspace.claim()
    project.before = project.workspace.head_tree
    assert project.examine({"app.py": ""}).failures == []
    assert "in a submodule: lib/lib.py" in said(project.examine({"lib/lib.py": "x = 2\n"}))


def test_what_the_coders_own_runs_generated_stays_out_of_the_commit(lab):
    project = lab(FILES, checks=["date > results.log", "test ! -e uses.js || test -e node_modules/a/index.js"])
    project.baseline()
    made = {"__pycache__/app.cpython-311.pyc": "", ".coverage": "", "results.log": "", "node_modules/a/index.js": ""}
    evidence = project.examine(made | {"uses.js": ""})
    assert evidence.failures == []
    assert project.changed(evidence) == {"uses.js"}
    assert evidence.warnings == ["Left out of the commit: node_modules. The project's .gitignore should say so."]
    assert failed(project.examine({"uses.js": None, ".coverage": ""})) == ["something done"]
