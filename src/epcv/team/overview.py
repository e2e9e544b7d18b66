"""Every repository on a server at a glance. It is made from flow runs alone, so it needs no clone of any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ValidationError

from epcv.change.report import table
from epcv.change.spend import Spend
from epcv.server.address import Connection
from epcv.server.api import UNFINISHED, Api
from epcv.team import pool
from epcv.team.naming import is_name, name_for
from epcv.text import counted, inline, one_line

DAYS = 14
ARTIFACT_KEY = "epcv-overview"
STATES = ("waiting", "failed", "paused", "running", "scheduled", "new", "approved", "rejected", "done")
"""In the order in which they are shown."""
COLUMNS = ("Change", "State", "For", "Since (UTC)", "Details", "Spend")
_NEED_A_PERSON = ("waiting", "failed", "paused")
_UNKNOWN_REPOSITORY = "(unknown)"
_MOST_ROWS = 50


class Entry(BaseModel):
    """Where one change stands, by its latest flow run."""

    repository: str
    change: str
    state: str
    gate: str | None
    owner: str | None
    """Who started the change. Anybody may answer its gate."""
    since: datetime
    details: str
    spend: Spend | None
    flow_run_id: str
    url: str

    def cells(self) -> list[str]:
        """Return its row under `COLUMNS`, as plain text."""
        state = f"{self.gate} gate" if self.gate else self.state
        owner = ""
        if self.state in _NEED_A_PERSON:
            owner = self.owner or "anybody"
        spend = str(self.spend or "unknown")
        return [self.change, state, owner, f"{self.since.astimezone(UTC):%Y-%m-%d %H:%M}", self.details, spend]


@dataclass(frozen=True)
class Overview:
    """The changes that are under way or had a run in the last days, by repository."""

    repositories: dict[str, list[Entry]]
    days: int

    @property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.repositories.values() for entry in entries]

    def as_json(self) -> dict[str, Any]:
        """Return what `epcv overview --json` prints."""
        repositories = []
        for name, entries in self.repositories.items():
            changes = [entry.model_dump(mode="json") for entry in entries]
            repositories.append({"name": name, **_totals(entries), "changes": changes})
        return {"days": self.days, **_totals(self.entries), "repositories": repositories}

    def markdown(self) -> str:
        parts = ["# Overview", f"As of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC. {self.headline()}"]
        for name, entries in self.repositories.items():
            parts += [f"## {inline(name)}", summary(entries)]
            if entries:
                parts.append(table(COLUMNS, map(_linked_row, entries[:_MOST_ROWS])))
            if len(entries) > _MOST_ROWS:
                parts.append(f"For the other {len(entries) - _MOST_ROWS}: `epcv overview`")
        return "\n\n".join(parts)

    def headline(self) -> str:
        return f"Under way or run in the last {counted(self.days, 'day')}: {summary(self.entries)}"


def run_filters(days: int = DAYS) -> list[dict[str, Any]]:
    """Return Prefect's filters for the runs that an overview is made from: the unfinished and the recent ones."""
    ours = {"tags": {"all_": [pool.TAG]}, "parent_task_run_id": {"is_null_": True}}
    start = datetime.now(UTC) - timedelta(days=days)
    return [ours | {"state": {"type": {"any_": UNFINISHED}}}, ours | {"end_time": {"after_": start.isoformat()}}]


def read_overview(api: Api, days: int = DAYS) -> Overview:
    """Read the overview through the thin client."""
    runs = []
    for criteria in run_filters(days):
        runs += api.read_all("flow_runs", {"flow_runs": criteria, "sort": "ID_DESC"})
    return make_overview(runs, pool.deployments(api, "change"), api.connection, days)


def make_overview(
    runs: Iterable[pool.Found], deployments: Iterable[pool.Found], connection: Connection, days: int = DAYS
) -> Overview:
    """Make the overview from flow runs and deployments, as the REST API gives them."""
    runs_by_change: dict[tuple[str, str], list[pool.Found]] = {}
    for run in runs:
        change = _change_of(run)
        # A skipped run left the change to another.
        if change and run["state_name"] != "Skipped":
            runs_by_change.setdefault((_repository_of(run), change), []).append(run)
    named = [deployment["parameters"].get("repository") for deployment in deployments]
    repositories: dict[str, list[Entry]] = {_repository_name(text): [] for text in named if text}
    for (repository, change), its_runs in runs_by_change.items():
        repositories.setdefault(repository, []).append(_entry(repository, change, its_runs, connection))
    for entries in repositories.values():
        entries.sort(key=lambda entry: (STATES.index(entry.state), -entry.since.timestamp()))
    return Overview(dict(sorted(repositories.items())), days)


def summary(entries: Sequence[Entry]) -> str:
    """Return the counts and the spend in two sentences."""
    if not entries:
        return "No changes."
    counts = ", ".join(f"{count} {state}" for state, count in _counts(entries).items() if count)
    spend = _total_spend(entries)
    return f"{counts}. Spend: {spend or 'unknown'}."


def _entry(repository: str, change: str, runs: list[pool.Found], connection: Connection) -> Entry:
    runs = sorted(runs, key=_precedence, reverse=True)
    run = runs[0]
    state = _state_of(run)
    gate = None
    if state == "waiting":
        pause_key = run["state"]["state_details"].get("pause_key") or ""
        gate = _label(run, "gate") or pause_key.partition("-")[0] or None
    details = ""
    if state in ("failed", "paused", "scheduled"):
        details = one_line(run["state"]["message"] or run["state_name"], 160)
    return Entry(
        repository=repository,
        change=change,
        state=state,
        gate=gate,
        owner=next(filter(None, (_label(other, "owner") for other in reversed(runs))), None),
        since=run["state"]["timestamp"],
        details=details,
        # Each run has the whole change's spend so far.
        spend=next(filter(None, map(_spend_of, runs)), None),
        flow_run_id=run["id"],
        url=connection.run_url(run["id"]),
    )


def _precedence(run: pool.Found) -> tuple[bool, datetime]:
    """Return a key by which a run that has the change now sorts last, and otherwise the newest."""
    return run["state_type"] in ("RUNNING", "PAUSED"), datetime.fromisoformat(run["created"])


def _state_of(run: pool.Found) -> str:
    """Return the change's state. The run's label has it, except where the run has not had the last word."""
    labelled = _label(run, "state")
    match run["state_type"]:
        case "PAUSED":
            return "waiting"
        case "SCHEDULED" | "PENDING":
            return "scheduled"
        case "CRASHED":
            return "failed"
        case "FAILED":
            return "rejected" if labelled == "rejected" else "failed"
        case "RUNNING" | "CANCELLING":
            return labelled if labelled in STATES else "running"
    if labelled in STATES and labelled != "running":
        return labelled
    return "done" if run["state_type"] == "COMPLETED" else "paused"


def _change_of(run: pool.Found) -> str | None:
    """Return the name of a run's change, or None for a nightly run."""
    prefix = pool.change_tag("")
    for tag in run["tags"]:
        if tag.startswith(prefix):
            return str(tag.removeprefix(prefix))
    # A run from the UI's form gets its tag only once a worker has found the change.
    if run["parameters"].get("repository"):
        return str(run["name"])
    return None


def _repository_of(run: pool.Found) -> str:
    if parameter := run["parameters"].get("repository"):
        return _repository_name(parameter)
    return _label(run, "repository") or _UNKNOWN_REPOSITORY


def _repository_name(text: str) -> str:
    text = text.strip()
    return text if is_name(text) else name_for(text)


def _label(run: pool.Found, name: str) -> str:
    return str(run["labels"].get(f"epcv.{name}", ""))


def _spend_of(run: pool.Found) -> Spend | None:
    try:
        return Spend.model_validate_json(_label(run, "spend"))
    except ValidationError:
        return None


def _counts(entries: Sequence[Entry]) -> dict[str, int]:
    return {state: sum(entry.state == state for entry in entries) for state in STATES}


def _totals(entries: Sequence[Entry]) -> dict[str, Any]:
    spend = _total_spend(entries)
    return {"counts": _counts(entries), "spend": spend.model_dump() if spend else None}


def _total_spend(entries: Sequence[Entry]) -> Spend | None:
    """Add up the spend that is known. A figure that no change reports stays unknown."""
    known = [entry.spend.model_dump() for entry in entries if entry.spend]
    if not known:
        return None
    total = {}
    for name in Spend.model_fields:
        figures = [spend[name] for spend in known if spend[name] is not None]
        total[name] = round(sum(figures), 6) if figures else None
    return Spend.model_validate(total)


def _linked_row(entry: Entry) -> list[str]:
    change, *others = map(inline, entry.cells())
    return [f"[{change}]({entry.url})", *others]
