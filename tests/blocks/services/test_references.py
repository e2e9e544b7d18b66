"""What counts as a ticket, and which site it is on. Nothing here makes a request."""

import subprocess

import pytest
from pydantic import ValidationError

from epcv.blocks.forges.choose import forge_for
from epcv.blocks.github import connect, token_names
from epcv.change.ticket import closing_reference, parse_ticket
from epcv.change.trusted_sites import Remote, parse_remote
from epcv.config.model import Config
from epcv.errors import ConfigError, Refused

JIRA = Config(tracker={"kind": "jira", "url": "https://acme.atlassian.net/"})


def with_origin(root, url):
    subprocess.run(["git", "init", "-q", root], check=True)
    subprocess.run(["git", "-C", root, "remote", "add", "origin", url], check=True)
    return root


@pytest.mark.parametrize(
    "text",
    [
        "Add refunds",
        "PAY-123 is broken",
        "fix #42",
        "notes/PAY-1.md",
        "PAY-123-refunds",
        "#0",
        "",
        "https://example.test/post",
        "https://[broken",
        "https://github.com/acme/shop/pull/4",
        "https://gitlab.com/acme/shop/-/issues/4",
    ],
)
def test_ordinary_text_is_no_ticket(tmp_path, text):
    assert parse_ticket(text, tmp_path, JIRA) is None


@pytest.mark.parametrize(
    "text",
    [
        "PAY-123",
        " pay-123\n",
        "https://acme.atlassian.net/browse/PAY-123?focusedCommentId=1#comment",
        "https://ACME.atlassian.net/jira/software/projects/PAY/boards/1?selectedIssue=PAY-123",
        "https://acme.atlassian.net/jira/software/c/projects/PAY/issues/PAY-123",
        "https://acme.atlassian.net/jira/servicedesk/projects/PAY/queues/custom/1/PAY-123",
        "http://acme.atlassian.net/browse/PAY-123/",
    ],
)
def test_forms_of_a_jira_ticket(tmp_path, text):
    ref = parse_ticket(text, tmp_path, JIRA)
    assert (ref.kind, ref.key, ref.id, ref.site.url) == ("jira", "PAY-123", "PAY-123", "https://acme.atlassian.net")


@pytest.mark.parametrize(
    "url",
    [
        "https://other.atlassian.net/browse/PAY-1",
        "https://acme.atlassian.net.example.test/browse/PAY-1",
        "https://acme.atlassian.net@example.test/browse/PAY-1",
        "https://acme.atlassian.net:8443/browse/PAY-1",
        "https://example.test/acme/shop/issues/4",
        "https://example.test/acme/issue/ENG-7/title",
    ],
)
def test_a_ticket_on_another_host_is_refused(tmp_path, url):
    with pytest.raises(Refused, match=r"not a configured tracker.*\[tracker\]"):
        parse_ticket(url, tmp_path, JIRA)


def test_the_refusal_keeps_a_context_path(tmp_path):
    with pytest.raises(Refused, match=r'url = "https://example\.test/jira"'):
        parse_ticket("https://example.test/jira/browse/PAY-1", tmp_path, Config())


def test_a_bare_key_needs_a_tracker(tmp_path, monkeypatch):
    with pytest.raises(Refused, match=r"\[tracker\].*--id PAY-123"):
        parse_ticket("PAY-123", tmp_path, Config())
    assert parse_ticket("utf-8", tmp_path, Config()) is None
    monkeypatch.setenv("LINEAR_API_KEY", "some-key")
    assert parse_ticket("PAY-123", tmp_path, Config()).kind == "linear"
    monkeypatch.setenv("JIRA_URL", "jira.example.test")
    assert parse_ticket("PAY-123", tmp_path, Config()).site.url == "https://jira.example.test"
    monkeypatch.setenv("JIRA_URL", "ftp://jira.example.test")
    with pytest.raises(ConfigError, match="JIRA_URL"):
        parse_ticket("PAY-123", tmp_path, Config())


@pytest.mark.parametrize(
    ("text", "key", "ticket_id"),
    [
        ("#42", "GH-42", "acme/shop#42"),
        ("GH-42", "GH-42", "acme/shop#42"),
        ("https://github.com/Acme/Shop/issues/42#issuecomment-1", "GH-42", "Acme/Shop#42"),
        ("acme/docs#42", "GH-DOCS-42", "acme/docs#42"),
    ],
)
def test_github_issues_follow_the_remote(tmp_path, text, key, ticket_id):
    ref = parse_ticket(text, with_origin(tmp_path, "git@github.com:acme/shop.git"), Config())
    assert (ref.site.url, ref.key, ref.id) == ("https://github.com", key, ticket_id)


def test_an_enterprise_host_must_be_named(tmp_path, monkeypatch):
    root = with_origin(tmp_path, "ssh://git@git.example.test:2222/acme/shop.git")
    with pytest.raises(Refused, match="not on a known GitHub host"):
        parse_ticket("#42", root, Config())
    for table in ("tracker", "forge"):
        ref = parse_ticket("#42", root, Config(**{table: {"kind": "github", "url": "https://web.example.test"}}))
        assert (ref.site.url, ref.id) == ("https://web.example.test", "acme/shop#42")
    monkeypatch.setenv("GH_HOST", "git.example.test")
    assert parse_ticket("#42", root, Config()).site.url == "https://git.example.test"


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("https://github.com/acme/shop", Remote("github.com", "acme/shop")),
        ("https://user:secret@GitLab.com/acme/web/shop.git/", Remote("gitlab.com", "acme/web/shop")),
        ("git@gitlab.com:acme/web/shop.git", Remote("gitlab.com", "acme/web/shop")),
        ("ssh://git@ssh.github.com:443/acme/shop.js.git", Remote("github.com", "acme/shop.js")),
        ("work:/acme/shop", Remote("work", "acme/shop")),
        ("/srv/git/shop.git", None),
        ("../a:b/shop", None),
        ("file:///srv/git/shop.git", None),
        ("https://github.com/acme/../shop", None),
    ],
)
def test_remote_urls(url, place):
    assert parse_remote(url) == place


def test_the_forge_is_the_remotes(tmp_path, monkeypatch):
    root = with_origin(tmp_path, "lab:acme/web/shop.git")
    with pytest.raises(Refused, match="not on a known forge"):
        forge_for(root, Config(forge={"kind": "gitlab"}))
    subprocess.run(["git", "-C", root, "config", "url.https://gitlab.com/.insteadOf", "lab:"], check=True)
    with pytest.raises(Refused, match="GITLAB_TOKEN"):
        forge_for(root, Config())
    monkeypatch.setenv("GITLAB_TOKEN", "some-token")
    forge = forge_for(root, Config())
    assert (forge.noun, forge.url, forge.repository) == ("merge request", "https://gitlab.com", "acme/web/shop")
    assert "some-token" not in repr(forge)


def test_a_gitlab_under_a_path(tmp_path, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "some-token")
    root = with_origin(tmp_path, "https://example.test/gitlab/acme/shop.git")
    config = Config(forge={"kind": "gitlab", "url": "https://example.test/gitlab"})
    assert forge_for(root, config).repository == "acme/shop"


@pytest.mark.parametrize(
    ("url", "rest", "graphql", "variable"),
    [
        ("https://github.com", "https://api.github.com", "https://api.github.com/graphql", "GH_TOKEN"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql", "GH_TOKEN"),
        ("https://git.test", "https://git.test/api/v3", "https://git.test/api/graphql", "GH_ENTERPRISE_TOKEN"),
    ],
)
def test_github_addresses(url, rest, graphql, variable):
    assert (connect(url, None, None).url, connect(url, None, None, graphql=True).url) == (rest, graphql)
    assert token_names(url)[0] == variable


def test_a_workflows_token_goes_only_to_its_own_server(monkeypatch):
    assert "GITHUB_TOKEN" not in token_names("https://git.test")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.test")
    assert "GITHUB_TOKEN" in token_names("https://git.test")
    assert "GITHUB_TOKEN" not in token_names("https://github.com")


@pytest.mark.parametrize(
    "tables",
    [
        {"tracker": {"url": "https://example.test"}},
        {"tracker": {"kind": "jira", "url": "https://me:secret@example.test"}},
        {"tracker": {"kind": "jira", "url": "https://example.test:port"}},
        {"tracker": {"kind": "linear", "cloud": True}},
        {"forge": {"repository": "shop"}},
        {"forge": {"remote": "--mirror"}},
    ],
)
def test_bad_settings(tables):
    with pytest.raises(ValidationError):
        Config(**tables)


def test_closing_references():
    assert closing_reference("https://github.com/acme/shop/issues/42", "GH-42") == "acme/shop#42"
    assert closing_reference("https://acme.atlassian.net/browse/PAY-1", "PAY-1") == "PAY-1"
    assert closing_reference("", "add-3") == ""
