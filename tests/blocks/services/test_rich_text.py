import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.blocks.outgoing import CUT, inert, publishable, shortened
from epcv.blocks.trackers import adf, wiki


def node(kind, *content, **attrs):
    children = [text(child) if isinstance(child, str) else child for child in content]
    return {"type": kind, "attrs": attrs, "content": children}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": [{"type": m} if isinstance(m, str) else m for m in marks]}


def p(*content):
    return node("paragraph", *content)


LINK = {"type": "link", "attrs": {"href": "https://example.test/a_b"}}


@pytest.mark.parametrize(
    ("block", "markdown"),
    [
        (node("heading", "Goal", level=2), "## Goal"),
        (p(text("one ", "strong"), text("two ", "strong", "em"), "three"), "**one *two*** three"),
        (p(text("a`b", "code"), " ", text("here", LINK, "underline")), "`` a`b `` [here](https://example.test/a_b)"),
        (p(node("mention", id="1", text="@ops"), " ", node("emoji", shortName=":ok:")), "@ops :ok:"),
        (
            p(node("date", timestamp="1768651200000"), node("hardBreak"), node("status", text="LATE")),
            "2026-01-17  \nLATE",
        ),
        (p(node("inlineCard", url="https://example.test")), "https://example.test"),
        (node("codeBlock", "a\n```\nb", language="python"), "````python\na\n```\nb\n````"),
        (node("panel", p("Careful"), panelType="warning"), "> **Warning**\n>\n> Careful"),
        (node("expand", p("Log"), title="More"), "**More**\n\nLog"),
        (node("mediaSingle", node("media", id="1", alt="shot.png")), "[attachment: shot.png]"),
        (
            node("orderedList", node("listItem", p("a"), node("bulletList", node("listItem", p("b")))), order=9),
            "9. a\n   - b",
        ),
        (
            node(
                "taskList", node("taskItem", "a", state="DONE"), node("taskList", node("taskItem", "b", state="TODO"))
            ),
            "- [x] a\n  - [ ] b",
        ),
        (
            node(
                "table",
                node("tableRow", node("tableHeader", p("wide"), colspan=2), node("tableHeader", p("c"))),
                node("tableRow", node("tableCell", p("a|b")), node("tableCell", p("x"), p("y"))),
            ),
            "| wide |  | c |\n| --- | --- | --- |\n| a\\|b | x<br>y |  |",
        ),
        (node("notInventedYet", p("kept")), "kept"),
    ],
)
def test_adf_to_markdown(block, markdown):
    assert adf.to_markdown(adf.parse(node("doc", block))) == markdown


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("h2. Goal\r\nOne\r\nTwo\r\n\r\n----\r\nbq. Said", "## Goal\n\nOne  \nTwo\n\n---\n\n> Said"),
        ("*bold* _it_ -gone- +under+ un{*}believ{*}able", "**bold** *it* ~~gone~~ under un**believ**able"),
        ("snake_case_name 2026-01-17 a - b - c 2*3*4 --dry-run C++ Hi! There!", None),
        (r"{{a *b* c}} {{{}x{}}} \*plain\* C:\\dir", r"`a *b* c` `x` *plain* C:\\dir"),
        (
            "[docs|https://example.test/_a_] https://example.test/-a-/b",
            "[docs](https://example.test/_a_) https://example.test/-a-/b",
        ),
        ("[~ops] !shot.png|thumbnail! [^log.txt] a[0]", "@ops [attachment: shot.png] [attachment: log.txt] a[0]"),
        ("{color:red}late{color}", "late"),
        ("# a\n#* b\nmore\n# c\n## d", "1. a\n   - b\n     more\n2. c\n   1. d"),
        (
            "* a\n||h||i||\n|[x|https://example.test]|one\ntwo|",
            "- a\n\n| h | i |\n| --- | --- |\n| [x](https://example.test) | one<br>two |",
        ),
        ("See {code:python|title=T}\n# x = a*b*c\n{code} then", "See\n\n**T**\n\n```python\n# x = a*b*c\n```\n\nthen"),
        ("{noformat}\nh1. never closed", "```\nh1. never closed\n```"),
        ("{panel:title=Note}\n{quote}*deep*{quote}\n{panel}", "> **Note**\n>\n> > **deep**"),
    ],
)
def test_wiki_to_markdown(markup, markdown):
    assert wiki.to_markdown(markup) == (markdown or markup)


REPORT = """\
# Report

**Done** with `a_b[0]` and [a link](https://example.test/a_b), not {code} or [~ops].

1. one
   - two
2. three

| Task | Note |
| --- | --- |
| 01 | a\\|b |

> quoted

```
x = {1: 2}
```"""


def test_markdown_survives_both_formats():
    document = adf.from_markdown(REPORT, "the_end")
    assert adf.to_markdown(document) == f"{REPORT}\n\n---\n\nthe_end"
    markup = wiki.from_markdown(REPORT, "the_end")
    assert "h1. Report" in markup and "# one\n#* two\n# three" in markup and "||Task||Note||\n|01|a\\|b|" in markup
    assert r"not \{code\} or \[\~ops\]." in markup
    assert wiki.to_markdown(markup) == f"{REPORT}\n\n---\n\nthe_end"


PIECES = [
    "# ",
    "- ",
    "1. ",
    "> ",
    "```",
    "\n",
    "\n\n",
    "  ",
    "**",
    "*",
    "_",
    "`",
    "~~",
    "|a|b|\n|-|-|\n",
    "---",
    "word",
]
PIECES += [
    "[a](https://example.test)",
    "![](x)",
    "{noformat}",
    "{quote}",
    "{code}",
    "h1. ",
    "\\",
    "{{",
    "}}",
    "|",
    "&#0;",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
NESTED = {"paragraph", "bulletList", "orderedList", "codeBlock"}


def assert_valid(item):
    """The rules of ADF's JSON schema that Markdown can break."""
    kinds, marks = [child.type for child in item.content], [mark.type for mark in item.marks]
    assert item.text or item.type != "text"
    assert len(marks) == len(set(marks))
    assert "code" not in marks or set(marks) <= {"code", "link"}
    if item.type in ("listItem", "blockquote", "tableCell", "tableHeader"):
        assert kinds and set(kinds) <= NESTED
    for child in item.content:
        assert_valid(child)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(SOUP)
def test_any_markdown_makes_a_valid_document_that_ends_in_its_footer(markdown):
    document = adf.from_markdown(markdown, "Posted: A_1-b")
    assert_valid(document)
    assert wiki.to_markdown(wiki.from_markdown(markdown, "Posted: A_1-b")).endswith("\n\nPosted: A_1-b")
    assert ("word" in wiki.to_markdown(markdown)) == ("word" in markdown)


def test_outgoing_text_has_no_side_effects():
    markdown = "Ask @ops, not `@property` or a@example.test\n/merge\n\n```\n@cache\n/usr/bin\n```"
    assert inert(markdown) == markdown.replace("@ops", "@\u2060ops").replace("/merge", "\u2060/merge")


def test_shortening_closes_a_code_block():
    short = shortened("````\n" + "line\n" * 100, 200)
    assert len(short) <= 200 and short.endswith(f"line\n````\n\n{CUT}")
    assert shortened("fits", 4) == publishable("fits\n") == "fits"
