"""One parser reads both plans and editor settings. They differ only in how a fault is told, and in repeated keys."""

from pathlib import Path

import pytest

from epcv.errors import PlanError
from epcv.files import Document
from epcv.formats.markup import jsonc

REPEATED = '{"tasks": [1],\n "tasks": [2]}'


def test_settings_may_repeat_a_key_and_the_last_counts():
    assert jsonc.loads(jsonc.extend(REPEATED, "tasks", [3])) == {"tasks": [3, 2]}


def test_a_plan_may_not_repeat_a_key():
    with pytest.raises(PlanError, match=r'prd\.json:2: "tasks" is given twice'):
        jsonc.parse(Document(Path("prd.json"), REPEATED.encode()))


def test_a_fault_in_settings_is_a_value_error_with_its_offset():
    with pytest.raises(ValueError, match="expected a comma or ]") as caught:
        jsonc.loads("[1 2]")
    assert caught.value.offset == 3
