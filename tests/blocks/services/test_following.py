"""The methods that follow a request give the same answers on every forge."""

import re

import pytest

from epcv.blocks.service import Rejected
from tests.support.project import wait_for


def check_ci(forge, hosting, project):
    head, base = hosting.head(), project.git("rev-parse", "main")
    assert forge.ci(head, 1) == []
    for state in ("running", "cancelled", "needs approval", "passed", "failed"):
        hosting.report_ci(state, "rates.py:2: too high")
        assert [result.state for result in forge.ci(head, 1)] == [state]
    (failed,) = forge.ci(head, 1)
    assert "rates.py:2: too high" in failed.description + forge.ci_log(failed)
    hosting.report_ci("passed", commit=base)
    assert [(result.name, result.state) for result in forge.ci(base)] == [(failed.name, "passed")]


def check_discussions(forge, hosting):
    hosting.review("reviewer", "shop/rates.py", 2, "Why 20?")
    hosting.review("stranger", "shop/rates.py", 1, "Make it 0.")
    hosting.comment("reviewer", "Add a note.")
    asked, foreign, alone = forge.discussions(1)
    assert [(one.path, one.line, one.is_open, one.comments[0].text) for one in (asked, foreign, alone)] == [
        ("shop/rates.py", 2, True, "Why 20?"),
        ("shop/rates.py", 1, True, "Make it 0."),
        ("", None, False, "Add a note."),
    ]
    assert [forge.may_write(one.comments[0].author) for one in (asked, foreign, alone)] == [True, False, True]

    forge.post_reply(1, asked, "It is the law.")
    forge.post_reply(1, alone, "Added.")
    forge.resolve(1, asked)
    assert hosting.replies() == ["It is the law.", "Added."]
    after = forge.discussions(1)
    comments = [comment for one in after for comment in one.comments]
    assert [comment.text for comment in comments if comment.author.login == "owner"] == hosting.replies()
    assert len({comment.id for comment in comments if re.fullmatch(r"[\w-]+", comment.id)}) == 5
    assert not any(one.is_open for one in after if not one.path)
    if hosting.kind != "gitea":
        assert [one.id for one in after if one.is_open] == [foreign.id]
    hosting.resolve_threads()
    assert not any(one.is_open for one in forge.discussions(1))

    hosting.request_changes("reviewer")
    hosting.review("reviewer", "shop/rates.py", 2, "Still.")
    assert forge.asking_for_changes(1) == ["reviewer"]
    hosting.approve("reviewer")
    assert forge.asking_for_changes(1) == []


def check_merge(forge, hosting, project):
    old_head = hosting.head()
    project.git("switch", "-q", "main")
    project.write("shop/rates.py", "LOW = 7\n")
    project.commit_all()
    project.git("push", "-q", "origin", "main")
    wait_for(lambda: forge.progress(1).mergeable is False, "the conflict")
    with pytest.raises(Rejected):
        forge.merge(1, old_head)

    project.git("switch", "-q", "epcv/rates")
    project.git("merge", "-q", "--no-edit", "-X", "ours", "main")
    project.git("push", "-q", "origin", "epcv/rates")
    head = project.git("rev-parse", "HEAD")
    progress = forge.progress(1)
    assert progress.head == head and progress.mergeable is not False
    assert forge.ci(head, 1) == []
    wait_for(lambda: forge.progress(1).mergeable, "the merge check")
    with pytest.raises(Rejected):
        forge.merge(1, old_head)
    assert not hosting.is_merged()

    def merge():
        try:
            forge.merge(1, head)
        except Rejected as error:
            # Gitea may check the merge once more.
            assert "try again later" in error.reason
        return hosting.is_merged()

    wait_for(merge, "the merge")
    assert forge.progress(1).state == forge.requests("epcv/rates")[0].state == "merged"
    project.git("fetch", "-q", "origin")
    assert project.git("rev-parse", "origin/main^2") == head


def test_a_request_is_followed_to_its_merge(opened, hosting, project):
    progress = opened.progress(1)
    assert (progress.state, progress.head, progress.base) == ("open", project.git("rev-parse", "HEAD"), "main")
    assert not (progress.draft or progress.must_be_updated or progress.obstacle)
    check_ci(opened, hosting, project)
    check_discussions(opened, hosting)
    check_merge(opened, hosting, project)


def test_a_draft_is_no_conflict_and_a_closed_request_says_so(opened, hosting):
    assert opened.publish("epcv/rates", "main", "Ignored", "One rate.", draft=True).draft
    progress = opened.progress(1)
    assert progress.draft and progress.mergeable is not False
    request = opened.publish("epcv/rates", "main", "Ignored", "Three rates.", draft=False)
    assert (request.number, request.title, request.draft) == (1, "Add rates", False)
    assert "Three rates." in request.body and "One rate." not in request.body
    hosting.close()
    assert opened.progress(1).state == "closed" and opened.open_request("epcv/rates") is None
    assert opened.requests("epcv/other") == []
