"""A file reads as it was typed in each supported encoding, and an edit keeps that encoding."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.files import Document, Edit

FILE = Path("plan.md")
UNICODE = {
    "utf-8": lambda text: text.encode(),
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-16-le-bom": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be-bom": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32-le-bom": lambda text: f"\ufeff{text}".encode("utf-32-le"),
    "utf-32-be-bom": lambda text: f"\ufeff{text}".encode("utf-32-be"),
}


@pytest.mark.parametrize("saved", UNICODE)
@pytest.mark.parametrize("text", ["", "jobs = 2\n", "# Café ✅\n", "# 任务\n\n- [ ] T001 添加登录页面\n", "# Задачи\n"])
def test_unicode_is_read_and_written_in_its_own_encoding(saved, text):
    save = UNICODE[saved]
    document = Document(FILE, save(text))
    assert document.text == text
    if text:
        assert document.edited([Edit(0, 1, "🔴")]) == save("🔴" + text[1:])


@pytest.mark.parametrize("text", ["é\n", "Café", "señor\n", "NAME=José\n", "“€5” – it’s\n", "a" * 500 + " €\n"])
def test_windows_1252_is_read_however_little_shows_it(text):
    document = Document(FILE, text.encode("cp1252"))
    assert document.text == text
    assert document.edited([Edit(0, 0, "✅€")]) == f"€{text}".encode("cp1252")


@pytest.mark.parametrize(
    "text",
    ["€\n", "# fix £5\n", "\u200b\u200b# Plan\n", "✅⬜🔄🔴" * 20, "\x1b[31mé\x1b[0m\n", "# coding: cp1252\né\n"],
)
def test_utf_8_is_not_taken_for_another_encoding(text):
    assert Document(FILE, text.encode()).text == text


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(UNICODE.values())), st.binary(max_size=20))
def test_any_bytes_are_read_and_written_back_unchanged(save, rest):
    data = save("") + rest
    assert Document(FILE, data).edited([]) == data
