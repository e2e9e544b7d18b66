"""Every model call: limits, budget, transcripts, undoing forbidden writes, and a reply that is valid."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from epcv.blocks.agents.base import AgentCall, AgentResult
from epcv.blocks.agents.registry import agent_for
from epcv.blocks.agents.reply import last_json_object
from epcv.change.replies import Reply
from epcv.change.spend import Call, Usage
from epcv.config.agent import AgentSettings
from epcv.config.names import RoleName
from epcv.errors import Stopped
from epcv.roles.prompts import render, schema_of
from epcv.run.checkout.held import Aftermath, Checkout
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.limits import RateLimitBackoff, require_budget
from epcv.run.outcomes import wait_in_task
from epcv.run.transcripts import transcript
from epcv.text import clip, one_line
from epcv.workspace.masking import mask

R = TypeVar("R", bound=Reply)
MOST_REPEATS = 2
MOST_CRASHES = 3
_MENDED = "You changed files that you were to judge. That was undone: judge the code as it is, and change nothing."


class TimedOut(Stopped):
    """Within a task, this costs a round."""


class Unusable(Stopped):
    """No valid reply, even when asked again."""


@dataclass(frozen=True)
class Asking:
    run: Run
    role: RoleName
    checkout: Checkout
    job: Job | None = None


def ask(
    asking: Asking, brief: str, reply_type: type[R], check: Callable[[R], Sequence[str]] | None = None, **matter: object
) -> R:
    """A reply that is malformed, or in which `check` finds faults, is asked for again with the error."""
    run, role, fault = asking.run, asking.run.roles[asking.role], ""
    for _ in range(1 + MOST_REPEATS):
        prompt = render(brief, role, reply_type, asking.checkout.workspace.root, fault, **matter)
        text, mended = _converse(asking, prompt, reply_type)
        reply, faults = _read(text, reply_type)
        if reply and getattr(reply, "verdict", "FAIL") != "FAIL" and mended:
            faults = [_MENDED]
        elif reply and check:
            faults = list(check(reply))
        if reply and not faults:
            return reply
        told = "\n".join(f"- {one_line(item, 500)}" for item in faults[:20])
        fault = f"{told}\n\nThat reply ended:\n\n{clip(text, 30_000)}"
        run.say(f"The {role.name}'s reply cannot be used: {one_line(faults[0], 300)}")
    raise Unusable(
        f"The {role.name} gave no usable reply in {1 + MOST_REPEATS} tries:\n{mask(told)}\n"
        f"Read what it said with: epcv logs {run.change.name}"
    )


def _read(text: str, reply_type: type[R]) -> tuple[R | None, list[str]]:
    if (found := last_json_object(text)) is None:
        return None, ["It does not end with a complete, valid JSON object."]
    try:
        return reply_type.model_validate(found), []
    except ValidationError as error:
        return None, [f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]


def _converse(asking: Asking, prompt: str, reply_type: type[Reply]) -> tuple[str, bool]:
    """The agent's final message, and whether it changed existing code although it may not."""
    run, role, crashes = asking.run, asking.role, 0
    patience = RateLimitBackoff(
        run, _agents(asking), partial(wait_in_task, asking.job) if asking.job else run.runner.wait_until
    )
    while True:
        run.pacing.require_time()
        require_budget(run)
        agent = patience.available_agent(role)
        result, aftermath = _call(asking, agent, prompt, reply_type)
        if not (failure := result.failure):
            return result.text, bool(aftermath.undone and aftermath.undone.touches_existing)
        words = mask(clip(failure.message.strip(), 2000))
        if failure.kind == "rate_limit":
            patience.limited(agent, failure.retry_after)
        elif failure.kind in ("unauthorised", "missing"):
            raise Stopped(f"The {role}'s agent cannot be used: {words}")
        elif failure.kind == "timeout" and asking.job and role != "explorer":
            raise TimedOut(f"The {role} timed out. {words}")
        elif (crashes := crashes + 1) == MOST_CRASHES:
            raise Stopped(f"The {role}'s agent failed {crashes} times in a row. Its last words:\n{words}")
        else:
            run.say(f"The {role}'s agent failed, and is started again: {one_line(words)}")


def _agents(asking: Asking) -> list[AgentSettings]:
    settings, job = asking.run.config.agent, asking.job
    agents = list(filter(None, (settings.for_role(asking.role), settings.for_fallback())))
    if job and asking.role == "coder" and job.round and not job.rounds_left:
        return [agent.model_copy(update={"model": agent.last_round_model or agent.model}) for agent in agents]
    return agents


def _call(asking: Asking, agent: AgentSettings, prompt: str, reply_type: type[Reply]) -> tuple[AgentResult, Aftermath]:
    run, job, workspace = asking.run, asking.job, asking.checkout.workspace
    role, task = run.roles[asking.role], job.task if job else None
    env = {"EPCV_ROLE": role.name, "EPCV_CHANGE": run.change.name}
    if job:
        env |= {"EPCV_TASK": job.task.id, "EPCV_ROUND": str(job.round)}
    back_to = None if role.writes else workspace.snapshots.tree
    with (
        run.host.agent_slot(run),
        transcript(run.store, role.name, task.id if task else None, prompt) as record,
        asking.checkout.guarded(f"the {role.name}", back_to=back_to) as aftermath,
    ):
        call = AgentCall(
            role=role,
            prompt=prompt,
            reply_schema=schema_of(reply_type),
            workspace=workspace.root,
            checkout=run.change.git.root,
            env=env,
            runner=run.runner,
            on_activity=lambda text: run.display.activity(task, mask(text)),
            on_output=record,
        )
        started = time.monotonic()
        result = agent_for(agent).call(call)
        if not result.failure or result.failure.kind in ("timeout", "crash") or result.usage != Usage():
            seconds = round(time.monotonic() - started, 1)
            with run.store.update(only=()) as state:
                spent = result.usage.model_dump()
                state.calls.append(Call(role=role.name, task=task.id if task else None, seconds=seconds, **spent))
    if job and role.writes:
        job.tampered += aftermath.touched
    return result, aftermath
