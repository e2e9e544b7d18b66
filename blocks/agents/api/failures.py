"""What an error from a model's API means, and what the user can do about it."""

import re

from pydantic_ai import exceptions as errors

from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.retirement import retirement_of
from epcv.blocks.agents.base import AgentFailure
from epcv.blocks.agents.launch import exit_message
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, with_fix
from epcv.config.model import CONFIG_FILE

# As llama.cpp, LM Studio, Ollama and gateways put it. pydantic-ai knows the providers' own words.
_TOO_LONG = re.compile(r"context[ _](size|length|window)|(prompt|input) (is )?too long", re.IGNORECASE)


class CutShort(Exception):
    """A response ended without a finish reason."""

    def __str__(self) -> str:
        return "The model's stream was cut short."


def is_too_long(error: Exception) -> bool:
    """Return whether the provider refused a request for the length of the conversation."""
    if isinstance(error, errors.ModelContextWindowExceededError) or _status(error) == 413:
        return True
    return _status(error) in (400, 422) and bool(_TOO_LONG.search(str(error)))


def refuses_temperature(error: Exception) -> bool:
    """Return whether the provider refused a request for its temperature."""
    return _status(error) in (400, 422) and "temperature" in str(error).lower()


def is_server_fault(error: Exception) -> bool:
    """Return whether the server or the connection failed, so that the same request may succeed."""
    if isinstance(error, errors.ModelServerError | errors.ModelConnectionError):
        return True
    return isinstance(error, errors.ModelAPIError | CutShort) and (_status(error) or 500) >= 500


def failure_of(error: Exception, endpoint: Endpoint) -> AgentFailure:
    """Classify an error, and add advice to its message."""
    message = exit_message(str(error) or type(error).__name__)
    kind = kind_of_status(_status(error))
    # Google answers a bad key with 400, and OpenAI an empty account with 429.
    if isinstance(error, errors.ModelAuthenticationError | errors.ModelQuotaExceededError):
        kind = "unauthorised"
    if endpoint.provider == "bedrock" and _is_aws_login_error(error):
        kind = "unauthorised"
    if isinstance(error, errors.ModelConnectionError | errors.ModelNotFoundError):
        place = endpoint.base_url or endpoint.provider
        message += f"\nCheck that {place} can be reached and serves {endpoint.model} (`base_url`, `model`)."
    if _status(error) == 404 and (retirement := retirement_of(endpoint)):
        message += f"\n{retirement.message}"
    failure = AgentFailure(kind, message, getattr(error, "retry_after", None) or wait_in_error(message))
    return with_fix(failure, f"Check {_credentials(endpoint)}, and the account's credit.")


def output_limit_failure(limit: int | None) -> AgentFailure:
    """Return the failure for a response that was cut off. Its kind stops the run, as a repeat would cost the same."""
    setting = f"`max_output_tokens` under [agent] in {CONFIG_FILE}"
    if limit:
        advice = f"at {limit:,} tokens, thinking included. Raise {setting}, or remove it to get the model's limit."
    else:
        advice = (
            f"at the server's limit, thinking included. If the model can write more, set {setting}. "
            "If its context was full, set `context_window` there."
        )
    return AgentFailure("missing", f"The model's response was cut off {advice}")


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _credentials(endpoint: Endpoint) -> str:
    if endpoint.provider == "bedrock" and not endpoint.key:
        return "the AWS credentials, their access to the model"
    return f"the key in {endpoint.key_place}"


def _is_aws_login_error(error: Exception) -> bool:
    """Return whether boto3 could not get credentials, which it finds out only at the first request."""
    from botocore import exceptions as aws  # type: ignore[import-untyped]

    return isinstance(
        error, aws.NoCredentialsError | aws.PartialCredentialsError | aws.SSOError | aws.TokenRetrievalError
    )
