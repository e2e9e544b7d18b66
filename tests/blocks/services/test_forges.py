import pytest

from epcv.blocks.forges.choose import forge_for
from epcv.config.model import Config
from epcv.errors import ServiceError
from tests.blocks.services.loopback import Reply
from tests.blocks.services.servers import TOKEN, GitHubServer, GitLabServer

BRANCH = "epcv/PAY-7-refunds"


@pytest.fixture(params=[GitHubServer, GitLabServer])
def server(request, serve):
    return serve(request.param())


@pytest.fixture
def publish(server, tmp_path):
    forge = forge_for(tmp_path, Config(forge=server.settings))
    return lambda text="Text", draft=False, title="feat: refunds": forge.publish(BRANCH, "main", title, text, draft)


def test_one_request_enters_and_leaves_draft(server, publish):
    for number, draft in enumerate([True, True, False, False, True, False]):
        request = publish(f"Version {number}", draft)
        (pull,) = server.pulls
        assert request.draft == pull["draft"] == draft
        assert pull["body"].count("Version") == 1 and f"Version {number}" in pull["body"]
    assert (pull["head"], pull["base"], pull["title"]) == (BRANCH, "main", "feat: refunds")
    assert request.url.startswith(server.url) and request.number == 1


def test_what_people_wrote_is_kept(server, publish):
    publish("Old", draft=True)
    pull = server.pulls[0]
    pull |= {"title": "[Draft] Better title", "body": f"Above\r\n\r\n{pull['body']}\r\n\r\nBelow"}
    publish("New")
    assert pull["title"] == "Better title"
    assert pull["body"].startswith("Above\n") and pull["body"].endswith("\nBelow")
    assert "New" in pull["body"] and "Old" not in pull["body"]


def test_a_request_opened_by_hand_is_added_to(server, publish):
    server.add(BRANCH, "release", "Mine", "My words", False)
    publish()
    (pull,) = server.pulls
    assert pull["body"].startswith("My words\n\n") and "Text" in pull["body"] and pull["base"] == "release"


def test_forks_and_closed_requests_are_left_alone(server, publish):
    server.add(BRANCH, "main", "Closed", "", False)["state"] = "closed"
    server.add(BRANCH, "main", "A fork's", "", False)["fork"] = True
    assert publish().number == 3
    assert [pull["body"] for pull in server.pulls[:2]] == ["", ""]


def test_sizes_secrets_and_quick_actions(server, publish):
    for _ in range(2):
        publish(f"{TOKEN}\n/merge\n\n" + ("語" * 999 + "\n") * 400, draft=True, title="long " * 100)
    body = server.pulls[0]["body"]
    assert "Shortened to fit" in body and TOKEN not in body and "\n/merge" not in body


def test_a_lost_reply_opens_no_second_request(server, publish):
    server.lose_reply_to = "POST"
    with pytest.raises(ServiceError, match="same command again"):
        publish()
    publish()
    assert len(server.pulls) == 1


@pytest.mark.parametrize("server", [GitHubServer], indirect=True)
def test_without_drafts_the_title_says_it(server, publish):
    server.has_drafts = False
    titles = [publish(draft=draft).title for draft in (True, False, True)]
    assert titles == ["Draft: feat: refunds", "feat: refunds", "Draft: feat: refunds"]


@pytest.mark.parametrize("server", [GitLabServer], indirect=True)
def test_a_renamed_project_is_found(server, tmp_path):
    forge = forge_for(tmp_path, Config(forge=server.settings | {"repository": "acme/old"}))
    assert forge.publish(BRANCH, "main", "Title", "Text", False).number == 1


@pytest.mark.parametrize("server", [GitHubServer], indirect=True)
@pytest.mark.parametrize("draft", [True, False])
def test_a_draft_state_that_may_not_be_changed_is_reported(server, publish, draft):
    publish("Old", draft)
    server.faults = [None, None, Reply({"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible"}]})]
    request = publish("New", not draft)
    assert request.draft == draft and "New" in request.body


@pytest.mark.parametrize("server", [GitHubServer], indirect=True)
def test_another_branchs_request_is_left_alone(server, publish):
    other = server.add("other", "main", "Other", "", False)
    server.faults = [Reply([server.shown(other)])]
    assert publish().number == 2 and other["body"] == ""
