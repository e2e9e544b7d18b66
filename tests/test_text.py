from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from epcv.text import clip, fenced, inline, one_line

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = st.text(st.sampled_from("ab1 _*`|[]()<>\\~&;#!\n"), min_size=1, max_size=20)
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@quick
@given(HOSTILE)
@example("__proto__ and snake_case")
def test_text_in_a_table_cell_shows_as_typed(text):
    cells = [token for token in MARKDOWN.parse(f"| a |\n| - |\n| {inline(text)} |") if token.type == "inline"]
    assert {child.type for child in cells[1].children} <= {"text"}
    assert "".join(child.content for child in cells[1].children) == one_line(text)


@quick
@given(HOSTILE)
@example("```\n# Heading")
def test_text_cannot_close_its_fence(text):
    assert [token.content for token in MARKDOWN.parse(fenced(text))] == [text.rstrip() + "\n"]


def test_clipping_keeps_the_head_and_the_tail():
    assert clip("head" + "x" * 1000 + "tail", 12) == "head\n[… 996 characters left out …]\nxxxxtail"
