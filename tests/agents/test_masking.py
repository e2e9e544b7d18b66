import json

import pytest

from epcv.workspace import masking
from epcv.workspace.masking import mask, register_secret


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
    ("text", "masked"),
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
def test_shapes(text, masked):
    assert mask(text) == (masked or text)


def test_registered_values_are_masked_longest_first_and_line_by_line(monkeypatch):
    monkeypatch.setattr(masking, "_registered", set())
    for value in ("", "acorn", "acorn-and-oak", "first line of a long key\nsecond line of a long key"):
        register_secret(value)
    assert mask("acorn-and-oak, acorn; second line of a long key") == "[masked], [masked]; [masked]"
