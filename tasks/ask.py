"""Every model call: limits, budget, transcripts, undoing forbidden writes, and a reply that is valid."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from epcv.blocks.agents.base import AgentCall, AgentResult
from epcv.blocks.agents.credentials import Credentials
from epcv.blocks.agents.registry import agent_for, with_block
from epcv.blocks.agents.reply import last_json_object
from epcv.change.plan import Task
from epcv.change.replies import Reply
from epcv.change.spend import Call, Usage
from epcv.config.agent import AgentSettings
from epcv.config.names import RoleName
from epcv.errors import ConfigError, Stopped
from epcv.roles.prompts import render, schema_of
from epcv.run.checkout.held import Checkout, Undone
from epcv.run.context import Run
from epcv.run.conversation import Conversation
from epcv.run.job import Job
from epcv.run.limits import RateLimitBackoff, require_budget
from epcv.run.outcomes import wait_in_task
from epcv.run.transcripts import transcript
from epcv.text import clip, one_line
from epcv.workspace.masking import mask

R = TypeVar("R", bound=Reply)
MOST_REPEATS = 2
MOST_CRASHES = 3
_CHANGED_CODE = (
    "You changed files that you were to judge. That was undone: judge the code as it is, and change nothing."
)


class NoReply(Stopped):
    """An agent gave nothing that can be used. Within a task, this costs a round."""

    def __init__(self, message: str, summary: str = "") -> None:
        super().__init__(message)
        self.summary = summary or message
        """The reason in one line."""


class TimedOut(NoReply):
    pass


class Unusable(NoReply):
    """No valid reply, even when asked again."""


@dataclass(frozen=True)
class Asking:
    """Who is asked, and where."""

    run: Run
    role: RoleName
    checkout: Checkout
    job: Job | None = None
    conversation: Conversation | None = None
    """Set for the coder, whose conversation goes on from one call to the next."""

    @property
    def task(self) -> Task | None:
        return self.job.task if self.job else None


@dataclass(frozen=True)
class _Prompts:
    """The two ways to put a question."""

    whole: str
    follow_up: str
    """Only what is new, for a conversation that has been told the rest."""


def ask(
    asking: Asking, brief: str, reply_type: type[R], check: Callable[[R], Sequence[str]] | None = None, **matter: object
) -> R:
    """Ask an agent, with the template `brief` filled in from `matter`, and return its reply.

    A reply that is malformed, or in which `check` finds faults, is asked for again with those faults.
    """
    run = asking.run
    role = run.roles[asking.role]
    root = asking.checkout.workspace.root
    listed = ""
    correction = ""
    for _ in range(1 + MOST_REPEATS):
        whole = render(brief, role, reply_type, root, correction, **matter)
        follow_up = ""
        if asking.conversation and asking.conversation.is_open:
            follow_up = render("fix", role, reply_type, root, listed, **matter)
        text, changed_code = _call_until_answered(asking, _Prompts(whole, follow_up), reply_type)
        reply, faults = _parse(text, reply_type)
        if reply and changed_code and _is_a_pass(reply):
            faults = [_CHANGED_CODE]
        elif reply and check:
            faults = list(check(reply))
        if reply and not faults:
            return reply
        listed = "\n".join(f"- {one_line(fault, 500)}" for fault in faults[:20])
        correction = f"{listed}\n\nThat reply ended:\n\n{clip(text, 30_000)}"
        run.say(f"The {role.name}'s reply cannot be used: {one_line(faults[0], 300)}")
    summary = f"The {role.name} gave no usable reply in {1 + MOST_REPEATS} tries"
    raise Unusable(f"{summary}:\n{mask(listed)}\nRead what it said with: epcv logs {run.change.name}", summary)


def _is_a_pass(reply: Reply) -> bool:
    """Return whether this is a judge's reply, and passes the work."""
    return getattr(reply, "verdict", "FAIL") != "FAIL"


def _parse(text: str, reply_type: type[R]) -> tuple[R | None, list[str]]:
    """Return the reply that `text` ends with, or else what is wrong with it."""
    found = last_json_object(text)
    if found is None:
        return None, ["It does not end with a complete, valid JSON object."]
    try:
        return reply_type.model_validate(found), []
    except ValidationError as error:
        return None, [f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]


def _call_until_answered(asking: Asking, prompts: _Prompts, reply_type: type[Reply]) -> tuple[str, bool]:
    """Call the agent through rate limits and crashes.

    Return its final message, and whether it changed existing code although it may not.
    """
    run = asking.run
    role = asking.role
    wait_until: Callable[[float], None] = run.runner.wait_until
    if asking.job:
        wait_until = partial(wait_in_task, asking.job)
    backoff = RateLimitBackoff(run, _agents(asking), wait_until)
    crashes = 0
    while True:
        run.pacing.require_time()
        require_budget(run)
        agent = backoff.available_agent(role)
        result, undone = _continue_or_start(asking, agent, prompts, reply_type)
        failure = result.failure
        if not failure:
            return result.text, undone.code is not None and undone.code.touches_existing
        message = mask(clip(failure.message.strip(), 2000))
        if failure.kind == "rate_limit":
            backoff.limited(agent, failure.retry_after, message)
            continue
        if failure.kind in ("unauthorised", "missing"):
            raise Stopped(f"The {role}'s agent cannot be used: {message}")
        if failure.kind == "timeout" and asking.job and role != "explorer":
            first_line = message.partition("\n")[0].rstrip(":")
            raise TimedOut(f"The {role} timed out. {message}", f"The {role} timed out. {first_line}")
        crashes += 1
        if crashes == MOST_CRASHES:
            raise Stopped(f"The {role}'s agent failed {crashes} times in a row. It ended with:\n{message}")
        run.say(f"The {role}'s agent failed, and is started again: {one_line(message)}")


def _agents(asking: Asking) -> list[AgentSettings]:
    """Return the role's agent, and then the fallback. A coder's last fix round uses their `last_round_model`."""
    settings = asking.run.config.agent
    agents = [with_block(settings.for_role(asking.role))]
    fallback = settings.for_fallback()
    if fallback:
        try:
            agents.append(with_block(fallback))
        except ConfigError as error:
            asking.run.reporter.warn_once(f"The fallback cannot be used. {error}")
    job = asking.job
    is_last_fix_round = job is not None and job.round > 0 and job.rounds_left == 0
    if asking.role == "coder" and is_last_fix_round:
        return [agent.model_copy(update={"model": agent.last_round_model or agent.model}) for agent in agents]
    return agents


def _continue_or_start(
    asking: Asking, agent: AgentSettings, prompts: _Prompts, reply_type: type[Reply]
) -> tuple[AgentResult, Undone]:
    """Call the agent in the conversation that it has had so far. If there is none, or that fails, start a new one."""
    conversation = asking.conversation
    earlier = conversation.resumable_by(agent) if conversation else None
    if conversation and earlier:
        result, undone = _call(asking, agent, prompts.follow_up, reply_type, resume=earlier)
        if not result.failure or result.failure.kind != "crash":
            return result, undone
        conversation.forget()
        cause = mask(one_line(result.failure.message))
        asking.run.say(f"The {asking.role}'s conversation cannot be continued, so it starts afresh: {cause}")
    return _call(asking, agent, prompts.whole, reply_type)


def _call(
    asking: Asking, agent: AgentSettings, prompt: str, reply_type: type[Reply], resume: str | None = None
) -> tuple[AgentResult, Undone]:
    """Call the agent once, and undo whatever its role may not change."""
    run = asking.run
    role = run.roles[asking.role]
    workspace = asking.checkout.workspace
    task = asking.task
    task_id = task.id if task else None
    conversation = asking.conversation
    program = agent_for(agent)
    credentials = Credentials(program, role, run.change.git.root, run.config)
    back_to = None if role.writes else workspace.snapshots.tree
    with (
        run.host.agent_slot(run),
        transcript(run.store, role.name, task_id, prompt) as add_to_transcript,
        asking.checkout.guarded(f"the {role.name}", back_to=back_to) as undone,
    ):
        call = AgentCall(
            role=role,
            prompt=prompt,
            reply_schema=schema_of(reply_type),
            workspace=workspace.root,
            checkout=run.change.git.root,
            env={**_variables(asking), **credentials.environment()},
            runner=run.runner,
            on_activity=lambda text: run.display.activity(task, mask(text)),
            on_output=add_to_transcript,
            keep_in=conversation.folder if conversation and agent.resume else None,
            resume=resume,
        )
        started = time.monotonic()
        result = program.call(call)
        if _reached_model(result, resumed=resume is not None):
            seconds = round(time.monotonic() - started, 1)
            with run.store.update(only=()) as state:
                state.calls.append(Call(role=role.name, task=task_id, seconds=seconds, **result.usage.model_dump()))
    if conversation and not result.failure:
        conversation.remember(agent, result.conversation)
    if asking.job and role.writes:
        asking.job.note_tampering(undone.protected)
    return result, undone


def _variables(asking: Asking) -> dict[str, str]:
    """Return the environment variables that tell an agent what it is called for."""
    variables = {"EPCV_ROLE": asking.run.roles[asking.role].name, "EPCV_CHANGE": asking.run.change.name}
    if asking.job:
        variables["EPCV_TASK"] = asking.job.task.id
        variables["EPCV_ROUND"] = str(asking.job.round)
    return variables


def _reached_model(result: AgentResult, *, resumed: bool) -> bool:
    """Return whether the call counts towards the spend. One that was turned away with no usage does not."""
    if not result.failure or result.failure.kind == "timeout":
        return True
    if result.failure.kind == "crash" and not resumed:
        return True
    return result.usage != Usage()
