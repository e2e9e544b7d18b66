"""The files that people review at the gates, written from the models' replies."""

from epcv.formats.drafting_plan import drop_other_rows, write_plan
from epcv.formats.drafting_spec import read_requirements, refresh_jira, set_complexity, write_answers, write_exploration

__all__ = [
    "drop_other_rows",
    "read_requirements",
    "refresh_jira",
    "set_complexity",
    "write_answers",
    "write_exploration",
    "write_plan",
]
