"""Limits that pass are told from those that only a person can lift."""

import pytest

from epcv.blocks.agents.base import AgentFailure
from epcv.blocks.agents.limits import with_fix


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Quota exceeded for metric: free_tier_requests, limit: 0, model: gemini-3-pro", "unauthorised"),
        ("Quota exceeded for metric: free_tier_requests, limit: 50, model: gemini-3-pro", "rate_limit"),
        ("Quota exceeded for metric: spend, limit: 0.5", "rate_limit"),
        ("API Error: Usage credits required for this model", "unauthorised"),
        ("You exceeded your current quota. See https://platform.openai.com/docs", "unauthorised"),
        ("You exceeded your current quota. See https://ai.google.dev/gemini-api/docs/rate-limits", "rate_limit"),
        ("Too many requests.", "rate_limit"),
    ],
)
def test_a_lasting_limit_stops_the_run_and_keeps_the_providers_words(message, kind):
    failure = with_fix(AgentFailure("rate_limit", message, 30), "Log in.")
    assert failure.kind == kind
    assert failure.message.startswith(message) and "Log in." not in failure.message
