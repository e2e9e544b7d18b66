"""The files that people review at the gates, written from the models' replies."""

from epcv.formats.drafting.interview import corrected_answers, write_answers
from epcv.formats.drafting.plan import drop_other_rows, keep_only, write_plan
from epcv.formats.drafting.spec import read_requirements, refresh_jira, set_complexity, write_exploration

__all__ = [
    "corrected_answers",
    "drop_other_rows",
    "keep_only",
    "read_requirements",
    "refresh_jira",
    "set_complexity",
    "write_answers",
    "write_exploration",
    "write_plan",
]
