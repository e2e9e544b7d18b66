"""Classes an agent's errors. The protocol has few codes, so the program's own wording counts too."""

import contextlib
import json
import re
from datetime import datetime

from acp import RequestError

from epcv.blocks.agents.base import AgentFailure
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, wait_until

_STATUS_OF_CODE = {
    RequestError.auth_required().code: 401,
    RequestError.quota_exceeded().code: 429,
    RequestError.overloaded().code: 503,
}
_STATUS_KEYS = ("status", "statusCode", "httpStatus", "http_status")
_STATED_STATUS = re.compile(r"(?:^|\b(?:HTTP|status|code|error)\W{0,3})([45]\d\d)\b(?!\.\d)", re.IGNORECASE)
_LIMITED = re.compile(r"rate.?limit|too many requests|usage limit|\bquota (?:is |has been )?ex|overloaded", re.I)
_UNAUTHORISED = re.compile(
    r"authenticat(?:ion|e)|unauthori[sz]ed|not (?:logged|signed) in"
    r"|(?:invalid|incorrect|expired|missing) (?:x-)?api.?key|key (?:is |has )?(?:not valid|invalid|expired|missing)",
    re.IGNORECASE,
)
_OF_STOP_REASON = {
    "refusal": AgentFailure("crash", "The model refused to go on."),
    "cancelled": AgentFailure("crash", "It cancelled its own turn."),
    # As for the built-in agent, reaching a limit of the call counts as a time-out.
    "max_tokens": AgentFailure("timeout", "The model reached its limit of tokens before it had answered."),
    "max_turn_requests": AgentFailure("timeout", "It reached its limit of model requests before it had answered."),
}


class CallFailed(Exception):
    """Ends a conversation with this failure."""

    def __init__(self, failure: AgentFailure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def failure_of_error(error: RequestError) -> AgentFailure:
    """Return the failure that a JSON-RPC error stands for."""
    message = str(error)
    if error.data:
        message += f" {json.dumps(error.data, ensure_ascii=False)}"
    data = error.data if isinstance(error.data, dict) else {}
    for code in (error.code, *(data.get(key) for key in _STATUS_KEYS)):
        if not isinstance(code, int):
            continue
        kind = kind_of_status(_STATUS_OF_CODE.get(code, code))
        if kind != "crash":
            return AgentFailure(kind, message, _wait_until_reset(data) or wait_in_error(message))
    return failure_of_text(message)


def failure_of_text(message: str) -> AgentFailure:
    """Return the failure that a program's error message describes."""
    status = None
    if stated := _STATED_STATUS.search(message):
        status = int(stated[1])
    elif _LIMITED.search(message):
        status = 429
    elif _UNAUTHORISED.search(message):
        status = 401
    return AgentFailure(kind_of_status(status), message, wait_in_error(message))


def failure_of_stop(reason: str) -> AgentFailure | None:
    """Return the failure that a turn's `stopReason` stands for, or None for a proper end."""
    if reason == "end_turn":
        return None
    return _OF_STOP_REASON.get(reason, AgentFailure("crash", f"It ended its turn for the reason `{reason}`."))


def _wait_until_reset(data: dict[str, object]) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        return wait_until(datetime.fromisoformat(str(data.get("resetsAt"))).timestamp())
    return None
