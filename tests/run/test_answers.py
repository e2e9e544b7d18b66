"""The interview's limits, answers files and request files."""

import pytest

from epcv.change.interview import within_limit
from epcv.change.replies import ExplorerReply, Question
from epcv.change.state import Answered, Planning
from epcv.errors import Refused
from epcv.run.gates.answers import read_answers
from epcv.run.lookup.request import Request, read_request

QUESTIONS = [Question(question=text) for text in ("Which rounding?", "Which currency?", "Log it?")]


@pytest.mark.parametrize(("interviews", "asked"), [(0, 15), (1, 10), (2, 0)])
def test_questions_over_the_limit_stay_open_in_the_specification(interviews, asked):
    texts = ["Settled?", "Q0?", *(f"Q{number}?" for number in range(20))]
    reply = ExplorerReply(summary="s", complexity="complex", questions=[Question(question=text) for text in texts])
    planning = Planning(interviews=interviews, answered=[Answered(question="settled?", answer="Yes")])
    reply = within_limit(reply, planning)
    assert [item.question for item in reply.questions] == texts[2 : 2 + asked]
    assert reply.specification.open_questions == texts[2 + asked :]


def answers_in(tmp_path, text, encoding="utf-8"):
    (tmp_path / "answers").write_bytes(text.encode(encoding))
    return read_answers(tmp_path / "answers", QUESTIONS)


@pytest.mark.parametrize(
    "text",
    [
        "1. Half up\n3. yes\n",
        "My answers\n\n3) yes\n1) Half up\n2)\n",
        "# Answers\n\n**1.** Half up\n\n---\n<!-- later -->\n- Q3: yes",
        "1.Half up\r\nAnswer 3 - yes\r\n",
        "1. Which rounding?\n   Answer: Half up\n3. Log it? yes",
        "# Interview\n\n## 1. Which rounding?\n\nHalf up\n\n## 3. Log it?\n\nyes\n",
        '["Half up", null, true]',
        '{"1": "Half up", "Log it?": "yes"}',
        '{"answers": [{"question": "Log it?", "answer": "yes"}, {"question": 1, "answer": "Half up"}]}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_answers_are_read_as_people_write_them(tmp_path, text, encoding):
    assert answers_in(tmp_path, text, encoding) == ["Half up", "", "yes"]


def test_what_looks_like_structure_inside_an_answer_stays_in_it(tmp_path):
    assert answers_in(tmp_path, "2.5 percent\n#ff0000\n- 10:30\n") == ["2.5 percent", "#ff0000", "10:30"]
    assert answers_in(tmp_path, "1. Twice:\n   1. net\n   2. tax\n2. Euro")[:2] == [
        "Twice:\n   1. net\n   2. tax",
        "Euro",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Half up\n\nyes\n", "2 lines for 3 questions"),
        ("Half up\n2. Euro\n", "'Half up' has no number"),
        ("1. a\n1. b\n", "two answers numbered 1"),
        ('{"1": "a", "1": "b"}', "two answers numbered 1"),
        ("4. a\n", "numbered 1 to 3"),
        ('{"Colour?": "red"}', "neither a question"),
        ('[["a"]]', "is not text"),
        ('["a",', "not valid JSON"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, text, cause):
    with pytest.raises(Refused, match=cause):
        answers_in(tmp_path, text)


@pytest.mark.parametrize(
    "text", ["# Add rates\n\nMore.", "---\ntitle: 'Add rates'\n---\nMore.", "<!-- A\ntemplate -->\n\nAdd rates\n"]
)
def test_a_request_is_named_after_its_title(text):
    assert Request(text).heading == "Add rates"


@pytest.mark.parametrize("data", [b"%PDF-1.7\n", b"PK\x03\x04word/document.xml"])
def test_a_request_file_must_be_text(tmp_path, data):
    (tmp_path / "request").write_bytes(data)
    with pytest.raises(Refused, match="not a text file"):
        read_request("request", tmp_path)
