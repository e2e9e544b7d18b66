"""AWS's settings, read from the environment and its files. Nothing here looks for credentials over the network."""

import os
from typing import Any

from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.providers import first_set, first_value
from epcv.blocks.agents.base import AgentFailure

_LOGIN_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_LOGIN_KEYS = {"aws_access_key_id", "credential_process", "login_session", "role_arn", "sso_session", "sso_start_url"}


def aws_region() -> str | None:
    """Return the region. boto3 alone would miss AWS_REGION, which AWS's other tools read."""
    return first_value(("AWS_REGION", "AWS_DEFAULT_REGION")) or _profile().get("region")


def aws_login() -> str | None:
    """Say where boto3 will find credentials, or return None if none are set up."""
    if variable := first_set(_LOGIN_VARIABLES):
        return f"the AWS credentials of {variable}"
    if _LOGIN_KEYS.intersection(_profile()):
        return f"the AWS profile {first_value(('AWS_DEFAULT_PROFILE', 'AWS_PROFILE')) or 'default'}"
    # Only a request could tell whether the machine has a role, so the user has to say.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false":
        return "this machine's AWS role"
    return None


def aws_obstacle(endpoint: Endpoint) -> AgentFailure | None:
    """Return what AWS's settings lack for a call to Bedrock."""
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]

    try:
        _profile()
    except BotoCoreError as error:
        return AgentFailure("missing", f"The built-in agent cannot read its AWS settings: {error}")
    if not endpoint.key and not aws_login():
        fix = (
            f"Set {endpoint.key_variable}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
            "To use an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false."
        )
        return AgentFailure("unauthorised", f"The built-in agent has no AWS credentials. {fix}")
    if not aws_region():
        return AgentFailure("missing", "Bedrock needs a region. Set it where epcv runs (export AWS_REGION=…).")
    return None


def _profile() -> dict[str, Any]:
    """Return what ~/.aws/config and ~/.aws/credentials say of the current profile."""
    from botocore.session import Session  # type: ignore[import-untyped]

    return dict(Session().get_scoped_config())
