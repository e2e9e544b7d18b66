"""What is particular to following a request on GitHub."""

import pytest

from epcv.blocks.service import Rejected
from epcv.change.pull_request import Author
from tests.blocks.services.loopback import Reply

pytestmark = pytest.mark.parametrize("hosting", ["github"], indirect=True)


@pytest.fixture
def server(hosting, opened):
    return hosting.server


def states(forge, server):
    return {result.name: result.state for result in forge.ci(server.head(), 1)}


@pytest.mark.parametrize("forbidden", [[], ["check-runs"]])
def test_each_job_has_one_result(opened, server, forbidden):
    server.forbidden = forbidden
    head = server.head()
    server.report_ci("cancelled", "", head)
    server.report_ci("failed", "Only when merged", head)
    server.report_ci("passed", "", head, event="push")
    server.add_check(head, "test", "skipped", server.add_run(head, "success", file="docs.yml")["check_suite_id"])
    server.add_check(head, "build", "success", server.add_run(head, None, file="slow.yml")["check_suite_id"])
    server.add_run(head, "startup_failure", file="broken.yml")
    server.statuses = [{"context": f"other {number}", "state": "error"} for number in range(101)]
    assert states(opened, server) == {f"other {number}": "failed" for number in range(101)} | {
        "ci.yml / test": "failed",
        "docs.yml / test": "passed",
        "slow.yml / build": "passed",
        "slow.yml": "running",
        "broken.yml": "failed",
    }
    assert "Only when merged" in opened.ci_log(opened.ci(head)[1])


def test_a_token_that_sees_no_jobs_is_an_error(opened, server):
    server.report_ci("failed", "", server.head())
    server.forbidden = ["actions"]
    assert states(opened, server) == {"test": "failed"}
    server.forbidden = ["actions", "check-runs"]
    with pytest.raises(Rejected, match="not accessible"):
        states(opened, server)


def test_required_checks_run_until_they_report(opened, server):
    server.report_ci("passed", "", server.head())
    checks = [{"context": "test"}, {"context": "lint"}]
    server.rules = [{"type": "required_status_checks", "parameters": {"required_status_checks": checks}}]
    server.protected_checks = ["deploy"]
    assert states(opened, server) == {"ci.yml / test": "passed", "lint": "running", "deploy": "running"}


def test_another_products_check_gives_its_output(opened, server):
    server.add_check(server.head(), "lint", "failure", 1, app="linter", title="1 problem", summary="See below")
    (result,) = opened.ci(server.head())
    assert (result.description, opened.ci_log(result)) == ("1 problem", "See below\nshop/prices.py:2: Unused name")


def test_a_log_is_fetched_without_credentials_and_with_one_redirect(opened, server, monkeypatch):
    monkeypatch.setattr("epcv.blocks.responses.TEXT_KEPT", 300)
    server.report_ci("failed", "early\n" + "noise\n" * 100 + "the cause", server.head())
    (result,) = opened.ci(server.head())
    log = opened.ci_log(result)
    assert log.startswith("noise\n") and "the cause" in log
    (request,) = server.storage.requests
    assert request.query == {"sig": "signature"} and "authorization" not in request.headers
    server.storage.faults = [Reply(b"", 302, {"Location": request.path})]
    assert opened.ci_log(result) == "" and len(server.storage.requests) == 2
    server.storage.logs.clear()
    assert opened.ci_log(result) == ""


def test_an_unchanged_reply_is_not_sent_again(opened, server):
    assert opened.progress(1) == opened.progress(1) and server.not_modified == 1
    server.pull_fields = {"mergeable": None, "mergeable_state": "behind"}
    assert opened.progress(1).must_be_updated and opened.progress(1).mergeable is None
    server.pull_fields = {"mergeable_state": "blocked"}
    assert opened.progress(1).obstacle


def test_a_review_after_a_full_page_is_seen(opened, server):
    for _ in range(100):
        server.approve("reviewer")
    assert opened.asking_for_changes(1) == []
    server.request_changes("reviewer")
    assert opened.asking_for_changes(1) == ["reviewer"]


def test_threads_and_their_comments_are_paged(opened, server):
    for number in range(60):
        server.review("reviewer", "shop/rates.py", 2, f"Thread {number}")
    last = server.threads[-1]
    last["line"] = None
    last["comments"] += [server.said("reviewer", f"Reply {number}") for number in range(160)]
    last["comments"] += [server.said("owner", "Unsent", state="PENDING"), server.said("x", "Spam", isMinimized=True)]
    found = opened.discussions(1)
    assert [len(one.comments) for one in found] == [1] * 59 + [161]
    assert (found[-1].line, found[-1].excerpt) == (2, "@@ -0,0 +1,2 @@")


def test_bots_and_deleted_accounts_are_not_writers(opened, server):
    server.give_verdict("reviewer[bot]", "COMMENTED", "A bot's review")
    server.conversation = [server.said("", "Gone", author=None), server.said("x", "Spam", isMinimized=True)]
    authors = [one.comments[0].author for one in opened.discussions(1)]
    assert authors == [Author("reviewer", is_bot=True), Author("")]
    assert not any(map(opened.may_write, authors))


def test_a_thread_stays_open_if_the_token_may_not_resolve_it(opened, server):
    server.review("reviewer", "shop/rates.py", 2, "Why?")
    server.forbidden = ["resolveReviewThread"]
    opened.resolve(1, opened.discussions(1)[0])
    assert opened.discussions(1)[0].is_open


@pytest.mark.parametrize(
    ("settings", "rules", "method"),
    [
        ({"allow_merge_commit": False}, [], "squash"),
        ({}, [{"type": "required_linear_history"}], "squash"),
        ({}, [{"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}}], "rebase"),
    ],
)
def test_the_merge_method_is_an_allowed_one(opened, server, settings, rules, method):
    server.merge_settings, server.rules = settings, rules
    opened.merge(1, server.head())
    assert server.sent("PUT")[0].body["merge_method"] == method
