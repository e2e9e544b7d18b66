import json

import pytest

from epcv.change.replies import ChangedTest, CoderReply, PlannerReply
from epcv.evidence.secret_shapes import find_secrets
from epcv.workspace import masking
from epcv.workspace.masking import mask, masked, register_secret


@pytest.mark.parametrize(
    "name",
    ["OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "MYSQL_PWD", "PREFECT_API_AUTH_STRING"],
)
def test_a_credential_in_the_environment_is_masked_in_text_json_and_urls(monkeypatch, name):
    monkeypatch.setenv(name, 'plum "tart"/9')
    assert mask('a plum "tart"/9 b') == "a [masked] b"
    assert mask(json.dumps(['plum "tart"/9'])) == '["[masked]"]'
    assert mask("?key=plum%20%22tart%22%2F9&x") == "?key=[masked]&x"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GIT_AUTHOR_NAME", "Some Body Else"),
        ("GIT_CONFIG_KEY_0", "core.hooksPath"),
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("API_TOKEN_FILE", "secrets/token"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("USE_TOKEN", "true"),
    ],
)
def test_other_variables_are_left(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert mask(value) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://app:p@ss@db:5432/x", "postgres://app:[masked]@db:5432/x"),
        ("redis://:hunter2@cache", "redis://:[masked]@cache"),
        ("Authorization: Bearer abcdefgh12345", "Authorization: Bearer [masked]"),
        ("key=ghp_" + "a1" * 18 + ".", "key=[masked]."),
        ('"one\\nsk-ant-' + "b" * 30 + '"', '"one\\n[masked]"'),
        ("-----BEGIN RSA PRIV" + "ATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", "[masked]"),
        ("http://localhost:8000/@me task-" + "c" * 40, None),
        ("ssh://git@example.com:22/repo", None),
    ],
)
def test_shapes(text, expected):
    assert mask(text) == (expected or text)


def test_registered_values_are_masked_longest_first_and_line_by_line(monkeypatch):
    monkeypatch.setattr(masking, "_registered", set())
    for value in ("", "acorn", "acorn-and-oak", "first line of a long key\nsecond line of a long key"):
        register_secret(value)
    assert mask("acorn-and-oak, acorn; second line of a long key") == "[masked], [masked]; [masked]"


def test_a_password_that_is_a_word_stays_in_paths_and_names(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "inventory")
    text = "inventory, tests/test_inventory.py, inventory.py, inventory/a, inventory_id"
    assert mask(text) == text.replace("inventory,", "[masked],", 1)


@pytest.mark.parametrize("word", ["postgres", "shopfront"])
def test_a_default_password_or_the_databases_name_is_masked_only_as_a_password(monkeypatch, word):
    monkeypatch.setenv("POSTGRES_DB", "shopfront")
    monkeypatch.setenv("POSTGRES_PASSWORD", word)
    assert mask(f'Use {word}. PASSWORD={word} "password": "{word}"') == (
        f'Use {word}. PASSWORD=[masked] "password": "[masked]"'
    )
    line = f"FIXTURE = 'tests/{word}_migration_2024_01a.sql'"
    assert find_secrets("load.py", [(1, line)], in_test=False) == []


def test_only_a_replys_free_text_is_masked(monkeypatch):
    monkeypatch.setattr(masking, "_registered", {"shop", "feat"})
    task = {"id": "01", "title": "A shop", "objective": "x", "acceptance": ["shop"], "files": ["shop/a.py"]}
    reply = masked(PlannerReply(summary="x", tasks=[task | {"proof": ["shop --help"]}], do_not_touch=["shop/b.py"]))
    planned = reply.tasks[0]
    assert (planned.title, planned.acceptance) == ("A [masked]", ["[masked]"])
    assert (planned.files, planned.proof, planned.type) == (["shop/a.py"], ["shop --help"], "feat")
    assert reply.do_not_touch == ["shop/b.py"]
    declared = CoderReply(status="done", summary="", changed_tests=[{"path": "shop/test_a.py", "reason": "shop"}])
    assert masked(declared).changed_tests == [ChangedTest(path="shop/test_a.py", reason="[masked]")]
