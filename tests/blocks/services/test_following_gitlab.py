"""What is particular to following a request on GitLab."""

import pytest

from epcv.change.pull_request import Author

pytestmark = pytest.mark.parametrize("hosting", ["gitlab"], indirect=True)


@pytest.fixture
def server(hosting, opened):
    return hosting.server


def test_jobs_bridges_and_statuses(opened, server):
    pipeline = server.head_pipeline = server.add_pipeline(server.head(), "failed")
    child = server.add_pipeline("c" * 40, "failed")
    server.add_job(child, "unit", "failed", "In the child")
    server.add_job(child, "lint", "success")
    server.add_job(pipeline, "backend", "failed", kind="bridges", downstream_pipeline=child)
    server.add_job(pipeline, "flaky", "failed", allow_failure=True)
    server.add_job(pipeline, "optional", "manual", allow_failure=True)
    server.add_job(pipeline, "jenkins", "pending", kind="statuses")
    results = opened.ci(server.head(), 1)
    assert {result.name: result.state for result in results} == {
        "backend / unit": "failed",
        "flaky": "passed",
        "optional": "passed",
        "jenkins": "running",
    }
    assert opened.ci_log(results[0]) == "$ make test\nIn the child\nERROR: Job failed: exit code 1"


def test_a_merged_results_pipeline_counts_only_for_its_own_head(opened, server):
    merge = "e" * 40
    server.head_pipeline = server.add_pipeline(
        merge, "failed", ref="refs/merge-requests/1/merge", yaml_errors="Bad key"
    )
    server.parents[merge] = [server.tip("main"), "d" * 40]
    assert opened.ci(server.head(), 1) == []
    server.parents[merge][1] = server.head()
    (result,) = opened.ci(server.head(), 1)
    assert (result.state, result.description, opened.ci_log(result)) == ("failed", "Bad key", "")


def test_what_the_merge_waits_for(opened, server):
    expected = {
        "checking": (None, False, ""),
        "broken_status": (False, False, ""),
        "need_rebase": (True, True, ""),
        "not_approved": (True, False, "an approval"),
        "something_new": (True, False, "a person (something new)"),
    }
    for status, answer in expected.items():
        server.request_fields = {"detailed_merge_status": status}
        progress = opened.progress(1)
        assert (progress.mergeable, progress.must_be_updated, progress.obstacle) == answer
    server.request_fields = {"detailed_merge_status": "not_approved", "has_conflicts": True}
    assert opened.progress(1).mergeable is False


def test_internal_notes_are_left_out_and_a_reporter_may_not_write(opened, server):
    server.comment("reviewer", "Between us", internal=True)
    server.approve("reviewer")
    assert opened.discussions(1) == []
    server.levels[3] = 20
    assert not opened.may_write(Author("stranger", "3"))
