"""The loopback GitLab with CI, reviews and a real merge for request 1."""

import itertools

from tests.blocks.services.loopback import Reply
from tests.blocks.services.merging import Merging
from tests.blocks.services.servers import GitLabServer

NOT_FOUND = Reply({"message": "Not Found"}, 404)
USER_IDS = {"owner": 1, "reviewer": 2, "stranger": 3}


class FollowedGitLab(Merging, GitLabServer):
    PROJECT = "/api/v4/projects/3"
    REQUEST = f"{PROJECT}/merge_requests/1"
    routes = (
        *GitLabServer.routes,
        ("GET", PROJECT + r"/merge_requests/(\d+)", "request"),
        ("PUT", REQUEST + "/merge", "merge"),
        ("GET", REQUEST + "/reviewers", "list_reviewers"),
        ("GET", REQUEST + "/discussions", "list_discussions"),
        ("POST", REQUEST + "/notes", "post_note"),
        ("POST", REQUEST + r"/discussions/(\w+)/notes", "post_reply"),
        ("PUT", REQUEST + r"/discussions/(\w+)", "resolve"),
        ("GET", PROJECT + r"/members/all/(\d+)", "member"),
        ("GET", PROJECT + "/pipelines", "list_pipelines"),
        ("GET", PROJECT + r"/pipelines/(\d+)/(jobs|bridges)", "list_jobs"),
        ("GET", PROJECT + r"/jobs/(\d+)/trace", "trace"),
        ("GET", PROJECT + r"/repository/commits/(\w+)", "commit"),
        ("GET", PROJECT + r"/repository/commits/(\w+)/statuses", "list_statuses"),
    )
    STATUSES = {  # noqa: RUF012
        "passed": "success",
        "failed": "failed",
        "cancelled": "canceled",
        "needs approval": "manual",
        "running": "running",
    }

    def __init__(self, bare):
        super().__init__(bare)
        self.ids = itertools.count(101)
        self.pipelines, self.discussions = [], []
        self.head_pipeline = None
        """It stays as it is after a push, until the next one starts."""
        self.jobs = {}
        """Lists by pipeline id and kind: jobs, bridges or statuses."""
        self.traces, self.verdicts, self.parents = {}, {}, {}
        self.levels = {1: 50, 2: 30}
        self.request_fields = {}
        """They replace those of `GET /merge_requests/N`."""

    # What people and CI do

    def report_ci(self, state, log, commit):
        pipeline = self.add_pipeline(commit, self.STATUSES[state])
        self.add_job(pipeline, "test", self.STATUSES[state], log)
        if self.pulls and commit == self.head():
            self.head_pipeline = pipeline

    def add_pipeline(self, commit, status, **more):
        self.pipelines.append({"id": next(self.ids), "project_id": 3, "sha": commit, "status": status} | more)
        return self.pipelines[-1]

    def add_job(self, pipeline, name, status, log="", kind="jobs", **more):
        job = {"id": next(self.ids), "name": name, "status": status, "allow_failure": False} | more
        self.jobs.setdefault((pipeline["id"], kind), []).append(job)
        self.traces[job["id"]] = (
            f"section_start:1700000000:step_script\r\x1b[0K$ make test\n{log}\n"
            "section_end:1700000001:step_script\r\x1b[0Ksection_start:1700000001:cleanup_file_variables\r\x1b[0K\n"
            "Cleaning up\n\x1b[31;1mERROR: Job failed: exit code 1\x1b[0;m\n"
        )

    def note(self, user, text, **more):
        author = {"id": USER_IDS[user], "username": user}
        return {"id": next(self.ids), "body": text, "author": author, "system": False, "resolvable": False} | more

    def review(self, user, path, line, text):
        position = {"new_path": path, "old_path": path, "new_line": line, "old_line": None}
        self.comment(user, text, position=position, resolvable=True, resolved=False)

    def comment(self, user, text, **more):
        self.discussions.append({"id": f"d{next(self.ids)}", "notes": [self.note(user, text, **more)]})

    def request_changes(self, user):
        self.verdicts[user] = "requested_changes"
        self.comment(user, "requested changes", system=True)

    def approve(self, user):
        self.verdicts[user] = "approved"
        self.comment(user, "approved this merge request", system=True)

    def resolve_threads(self):
        for discussion in self.discussions:
            self.resolve(None, discussion["id"])

    def replies(self):
        notes = [note for discussion in self.discussions for note in discussion["notes"]]
        return [note["body"] for note in notes if note["author"]["username"] == "owner"]

    # The API

    def request(self, request, number):
        pull = self.pulls[int(number) - 1]
        has_conflicts = pull["state"] == "open" and not self.merged_tree(pull)
        obstacles = {
            "not_open": pull["state"] != "open",
            "draft_status": pull["draft"],
            "conflict": has_conflicts,
            "requested_changes": "requested_changes" in self.verdicts.values(),
        }
        status = next((name for name, holds in obstacles.items() if holds), "mergeable")
        more = {"has_conflicts": has_conflicts, "detailed_merge_status": status, "head_pipeline": self.head_pipeline}
        return Reply(self.shown(pull) | more | self.request_fields)

    def merge(self, request):
        return self.merge_branches(self.pulls[0], request.body["sha"]) or Reply(self.shown(self.pulls[0]))

    def list_reviewers(self, request):
        users = [({"id": USER_IDS[user], "username": user}, state) for user, state in self.verdicts.items()]
        return self.page(request, [{"user": user, "state": state} for user, state in users])

    def list_discussions(self, request):
        return self.page(request, self.discussions)

    def notes_of(self, discussion_id):
        return next(one["notes"] for one in self.discussions if one["id"] == discussion_id)

    def post_note(self, request):
        self.comment("owner", request.body["body"])
        return Reply(self.discussions[-1]["notes"][0], 201)

    def post_reply(self, request, discussion_id):
        notes = self.notes_of(discussion_id)
        notes.append(self.note("owner", request.body["body"]))
        # A single comment becomes a thread.
        for note in notes:
            note |= {"resolvable": True, "resolved": notes[0].get("resolved", False)}
        return Reply(notes[-1], 201)

    def resolve(self, request, discussion_id):
        for note in self.notes_of(discussion_id):
            if note["resolvable"]:
                note["resolved"] = True
        return Reply({"id": discussion_id})

    def member(self, request, user_id):
        level = self.levels.get(int(user_id))
        return Reply({"access_level": level, "state": "active"}) if level else NOT_FOUND

    def list_pipelines(self, request):
        return self.page(request, [one for one in self.pipelines[::-1] if one["sha"] == request.query["sha"]])

    def list_jobs(self, request, pipeline, kind):
        return self.page(request, self.jobs.get((int(pipeline), kind), []))

    def list_statuses(self, request, commit):
        pipeline = int(request.query["pipeline_id"])
        return self.page(request, self.jobs.get((pipeline, "jobs"), []) + self.jobs.get((pipeline, "statuses"), []))

    def trace(self, request, job):
        return Reply(self.traces[int(job)].encode(), headers={"Content-Type": "text/plain"})

    def commit(self, request, commit):
        return Reply({"id": commit, "parent_ids": self.parents[commit]})
