"""A worker's polls and pull requests, with real clones and the loopback GitHub, and without Prefect."""

import contextlib
import uuid
from types import SimpleNamespace
from unittest import mock

import pytest

from epcv.config.load import load_config
from epcv.errors import Stopped
from epcv.flows import pool_runs, watch_deployed, worker_host, worker_run
from epcv.flows.lifecycle import result_of
from epcv.flows.parameters import Parameters
from epcv.flows.prefect_internals import LeaveFlowRun
from epcv.run.options import Options
from epcv.tasks.report import report
from epcv.team import handover
from epcv.team.naming import Place
from tests.blocks.services.test_watch import COMMENTS, FILE, roles
from tests.run import bare, jobs
from tests.support.project import FOLDER, NAME, miss

pytestmark = [pytest.mark.parametrize("hosting", ["github"], indirect=True), pytest.mark.slow]


class Pool:
    """Runs one flow run on one worker after another, and keeps what Prefect would."""

    def __init__(self, remote, homes, monkeypatch):
        self.remote = remote
        self.homes = homes
        self.monkeypatch = monkeypatch
        self.flow_run = SimpleNamespace(id=uuid.uuid4(), name=NAME, tags=[], labels={}, work_pool_name="pool")
        self.flow_run.auto_scheduled = False
        self.flow_run.empirical_policy = SimpleNamespace(pause_keys=set())
        self.notices = []
        self.submitted = []
        self.rescheduled = None

        patch = monkeypatch.setattr
        patch(pool_runs, "this_run", lambda server: self.flow_run)
        patch(pool_runs, "label", self._label)
        patch(pool_runs, "reschedule", self._reschedule)
        patch(pool_runs, "deployment_beside", lambda *_: uuid.uuid4())
        patch(pool_runs, "submit", self._submit)
        patch(worker_run, "get_run_logger", mock.Mock)
        patch(worker_run, "lifecycle", self._lifecycle)
        patch(worker_run, "announce", lambda team, event, *_, **__: self.notices.append(event))
        patch(worker_host, "agent_slot", lambda *_: contextlib.nullcontext())
        patch("epcv.team.clones._PAUSES", ())

    def poll(self, worker="a"):
        parameters = Parameters(self.remote, NAME, Options("batch", yes=True), pull_request=True)
        return self._run(watch_deployed._WatchRun, worker, parameters)

    def batch(self, worker="a", **parameters):
        return self._run(worker_run.WorkerRun, worker, Parameters(self.remote, NAME, Options("batch"), **parameters))

    def _run(self, kind, worker, parameters):
        """Return the name and the message of the state in which the process leaves the flow run."""
        self.monkeypatch.setenv("EPCV_HOME", str(self.homes / worker))
        server = mock.MagicMock()
        server.flow_run.return_value = None
        with jobs.without_prefect():
            try:
                state = kind(server, parameters).run()
            except LeaveFlowRun:
                return self.rescheduled
        return state.name, state.message

    def _label(self, server, flow_run_id, **labels):
        self.flow_run.labels |= {f"epcv.{name}": value for name, value in labels.items()}

    def _reschedule(self, server, flow_run_id, moment, name, message):
        self.rescheduled = (name, message)
        return True

    def _submit(self, server, deployment, name, parameters, tags, *, once):
        self.submitted.append({"parameters": parameters, "tags": tags, "once": once})
        return SimpleNamespace(id=uuid.uuid4())

    def _lifecycle(self, run, work):
        with run.store.update() as state:
            state.flow_run_id = str(self.flow_run.id)
            state.pooled = True
        exit_code = None
        reason = None
        try:
            exit_code = work(run)
        except Stopped as error:
            reason = str(error)
        with contextlib.suppress(Stopped):
            report(run, reason)
        return result_of(run, exit_code, reason)


@pytest.fixture
def pool(hosting, tmp_path, monkeypatch):
    return Pool(hosting.remote, tmp_path, monkeypatch)


def withdraw_request(project, hosting):
    """Leave the remote with the plan on main, and with neither the change's branch nor its request."""
    hosting.server.pulls.clear()
    project.git("switch", "--quiet", "main")
    project.git("push", "--quiet", "origin", f":{jobs.BRANCH}")


def test_a_fix_that_fails_needs_a_person(propose, hosting, pool):
    project, _ = propose()
    project.script({"coder": [miss("01")]})
    hosting.report_ci("failed", "No comment")
    state, message = pool.poll()
    assert state == "Failed" and "Task fix-1 (Fix the failure in CI) is failed" in message
    assert pool.notices == ["failure"]


def test_a_push_that_the_remote_refuses_ends_the_watch(propose, hosting, pool):
    project, _ = propose()
    project.script({"coder": [COMMENTS]})
    hook = hosting.server.bare / "hooks/pre-receive"
    hook.write_text(
        "#!/bin/sh\nread old new ref\ncase $ref in refs/epcv/*) exit 0;; esac\n"
        "git diff --quiet $old $new -- shop || { echo The token lacks a scope; exit 1; }\n"
    )
    hook.chmod(0o755)
    hosting.report_ci("failed", "No comment")
    state, message = pool.poll()
    assert state == "Failed" and "The token lacks a scope" in message
    assert pool.notices == ["failure"] and roles(project) == ["coder", "verifier"]
    assert "# fix-1" in project.git("-C", hosting.remote, "log", "--patch", f"--glob=refs/epcv/{NAME}/kept/*")


def test_pushes_that_keep_failing_end_the_watch(propose, hosting, pool):
    project, _ = propose()
    hosting.report_ci("failed", "No comment")
    project.git("-C", hosting.remote, "config", "receive.fsckObjects", "no such value")
    assert [pool.poll()[0] for _ in range(3)] == ["Watching", "Watching", "Failed"]
    assert pool.notices == ["failure"]


@pytest.mark.parametrize(("force", "coders"), [("", 1), ("--force", 2)])
def test_a_push_during_a_task_is_merged_unless_it_was_forced(propose, hosting, pool, force, coders):
    project, _ = propose()
    other = project.scratch / "other"
    steps = [
        f"git clone -qb {jobs.BRANCH} {hosting.remote} {other}",
        f"cd {other}",
        "echo Hello > NOTES.txt",
        "git add NOTES.txt",
        f"git -c user.name=C -c user.email=c@example.test commit -qm Note {'--amend' if force else ''}",
        f"git push -q {force}",
    ]
    colleague = " && ".join(steps)
    project.script({"coder": [{"run": f"[ -e {other} ] || ({colleague}); {COMMENTS['run']}"}]})
    hosting.report_ci("failed", "No comment")
    pool.poll()
    state, message = pool.poll("b")
    assert state == "Watching" and "Waiting for CI" in message and roles(project).count("coder") == coders
    shown = project.git("-C", hosting.remote, "show", f"{hosting.head()}:NOTES.txt", f"{hosting.head()}:{FILE}")
    assert "Hello" in shown and shown.count("# fix-1") == 1


def test_the_checks_are_those_of_the_requests_base(propose, hosting, pool):
    project, _ = propose()
    project.git("push", "--quiet", "origin", "main:refs/heads/release")
    hosting.server.pulls[0]["base"] = "release"
    stricter = project.read("epcv.toml").replace("checks = [", 'checks = ["sh lint.sh", ')
    project.commit_on("main", {"epcv.toml": stricter, "lint.sh": "true\n"})
    project.git("push", "--quiet", "origin", "main")
    hosting.report_ci("passed")
    state, message = pool.poll()
    assert state == "Watching" and "Verified and green" in message and not project.calls()


def test_a_remote_may_have_another_name_in_peoples_clones(propose, hosting, pool):
    project, _ = propose()
    project.commit_on("main", {"epcv.toml": project.read("epcv.toml") + '\nremote = "upstream"\n'})
    project.git("push", "--quiet", "origin", "main")
    hosting.report_ci("passed")
    assert "Verified and green" in pool.poll()[1]


def test_a_request_is_merged_although_its_branch_is_deleted(propose, hosting, pool):
    project, _ = propose()
    project.git("switch", "--quiet", "main")
    project.git("rm", "-rq", FOLDER)
    project.commit_all()
    hosting.server.end("merged")
    project.git("push", "--quiet", "origin", "main", f"{jobs.BRANCH}:refs/heads/release", f":{jobs.BRANCH}")
    state, message = pool.poll()
    assert state == "Completed" and message.startswith("Merged: ")


def test_an_earlier_rate_limit_does_not_count_against_the_next(propose, hosting, pool):
    project, _ = propose()
    pool.flow_run.labels["epcv.limited"] = 1_000_000
    pool.poll()
    project.script({"coder": [{"idle": True, "exit": 75, "reply": {"retry_after": 300}}]})
    hosting.report_ci("failed", "No comment")
    assert pool.poll()[0] == "RateLimited"


def test_the_forms_base_comes_before_that_of_the_settings(propose, hosting, pool):
    project, _ = propose('base = "main"')
    withdraw_request(project, hosting)
    project.git("push", "--quiet", "origin", "main:refs/heads/release")
    assert pool.batch(pull_request=True, base="release")[0] == "Completed"
    assert hosting.server.pulls[0]["base"] == "release"


def test_a_night_that_dies_after_its_last_push_still_opens_its_request(propose, hosting, pool):
    project, _ = propose()
    withdraw_request(project, hosting)
    pool.batch()
    first = str(pool.flow_run.id)
    pool.flow_run.id = uuid.uuid4()
    assert pool.batch("b", pull_request=True, queued_only=True)[0] == "Skipped"

    pool.flow_run.labels["epcv.first"] = first
    pool.flow_run.tags = ["night:7"]
    assert pool.batch("b", pull_request=True, queued_only=True, tokens=9000)[0] == "Completed"
    [watch] = pool.submitted
    assert len(hosting.server.pulls) == 1 and watch["once"] == f"watch-{first}"
    assert watch["parameters"]["tokens"] == 9000 and "after-night:7" in watch["tags"]


def test_a_base_that_was_named_by_another_remote_is_found_on_a_worker(propose, hosting, pool):
    project, host = propose()
    withdraw_request(project, hosting)
    project.git("remote", "rename", "origin", "upstream")
    project.git("push", "--quiet", "upstream", "main:refs/heads/release")
    with host.change.store.update() as state:
        state.base_branch = "upstream/release"
    config = load_config(project.root).with_forge(remote="upstream")
    with handover.opened(host.change, config, bare.Listener()) as run:
        handover.hand_over(run, Place.of(run.change.git, config), "Hand it over", queued=False, warn=print)
    assert pool.batch(pull_request=True)[0] == "Completed"
    assert hosting.server.pulls[0]["base"] == "release"
