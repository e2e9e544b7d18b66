import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.blocks.agents.reply import last_json_object

REPLY = {"verdict": "FAIL", "criteria": [{"number": 1, "met": True}], "fix": 'Close the } and the "{" in {"a": 1}.'}
TEXT, EARLIER = json.dumps(REPLY), '{"verdict": "PASS"}'
values = st.recursive(
    st.none() | st.integers() | st.text('{}[]":,\\ a\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('{}"a'), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text('{}"a:'), values, min_size=1, max_size=3)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        f"Here it is:\n```json\n{json.dumps(REPLY, indent=2)}\n```\nDone.",
        f"For example {EARLIER}, but really {TEXT}",
        f"if (x) {{ it's \"open\n{TEXT}",
        f"}} {TEXT} and a stray }} or {{ or {{}} or {{name}}",
        f'{{"verdict": "PA\nSorry, again:\n{TEXT}',
        f'The code has {{"key": value}}, so: {TEXT}',
        json.dumps(REPLY, indent=1).replace("\n", "\r\n"),
    ],
)
def test_the_last_object_is_found(text):
    assert last_json_object(text) == REPLY


@pytest.mark.parametrize(
    "text",
    ["", "No object.", "{}", f"{EARLIER}\n{TEXT[:-1]},}}", f'{EARLIER} {{"a": {EARLIER} oops}}', '{"a":' * 100_000],
    ids=range(6),
)
def test_a_missing_or_malformed_reply_is_none(text):
    assert last_json_object(text) is None


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(objects, st.sampled_from([None, 2]))
def test_any_object_is_found_whole_and_no_part_of_it_is(value, indent):
    text = json.dumps(value, indent=indent)
    assert last_json_object(f"{EARLIER} {{ then:\n{text}\nBye }}") == value
    for end in range(text.index('"') + 1, len(text)):
        assert last_json_object(f"{EARLIER}\n{text[:end]}") is None


@pytest.mark.parametrize("noise", ["{", '{"', '{"a": x ', '{"a": 1}', "{ ", '\\"'])
def test_a_megabyte_of_noise_is_passed_over(noise):
    assert last_json_object(noise * (2**20 // len(noise)) + f"\n.\n{TEXT}") == REPLY
