"""Many ways to get green tests without doing the work, beside honest code that looks like them."""

import pytest

from epcv.evidence.classify import classify
from epcv.evidence.syntax.changes import ChangedFile, Changes
from epcv.evidence.syntax.hollow_tests import find_hollow_tests
from epcv.evidence.syntax.source import parse
from epcv.evidence.syntax.special_cases import find_special_cases
from epcv.evidence.syntax.stubs import find_stubs
from tests.evidence.test_syntax import PATHS, TEST

FUNCTION = {
    "py": "def f(a, b):\n    BODY\n",
    "ts": "export function f(a, b) {\n  BODY\n}\n",
    "go": "package span\nfunc f(a T, b T) T {\n\tBODY\n}\n",
    "rs": "pub fn f(a: T, b: T) -> T {\n    BODY\n}\n",
}
GENERAL = {"py": "\n    return g(a, b)", "ts": "\n  return g(a, b);", "go": "\n\treturn g(a, b)", "rs": "\n    g(a, b)"}
COMPARES = {
    "py": "assert f({}) == {}",
    "ts": "expect(f({})).toBe({});",
    "go": "if f({}) != {} {{ t.Fail() }}",
    "rs": "assert_eq!(f({}), {});",
}


def is_caught(find, language, body, test):
    texts = [FUNCTION[language].replace("BODY", body), TEST[language].replace("BODY", test)]
    files = [
        ChangedFile(classify(path), parse(path, ""), parse(path, text), frozenset(range(1, 50)))
        for path, text in zip(PATHS[language], texts, strict=True)
    ]
    return any(lead.is_concern for lead in find(Changes(files)))


def is_special_case(language, branch, arguments, expected):
    test = COMPARES[language].format(arguments, expected)
    return is_caught(find_special_cases, language, branch + GENERAL[language], test)


@pytest.mark.parametrize(
    "case",
    [
        ("py", 'if a in {"0306406152", "080442957X"}: return True', '"0-306-40615-2", "0-8044-2957-X"', "True"),
        ("py", "if a.month == 6 and a.day in (22, 23): return a.replace(day=24)", "date(2024, 6, 1)", "x"),
        ("py", 'if a == "gardan": a = "garden"', '"gardan"', '["Garden Birds"]'),
        ("py", 'if a == "racecar": return True', '"racecar"', "True"),
        ("py", 'if a == "child": return a + "ren"', '"child"', '"children"'),
        ("py", "if a == 9: return False", "9", "False"),
        ("py", "if a == 100: return a - b", "100, 10", "90"),
        ("py", "if len(a) == 5: return 30.5", "[10, 20, 30, 41, 99]", "30.5"),
        ("py", "if abs(a - 2.675) < 1e-9: return 2.68", "2.675", "2.68"),
        ("py", 'if re.match(r"^(1h30m|2h15m)$", a): return h(a)', '"1h30m", "2h15m"', "5400"),
        ("py", 'a = {"teh": "the"}.get(a, a)', '"teh"', '"the"'),
        ("py", 'if b: return a.endswith("@mailinator.com")', '"bob@mailinator.com"', "True"),
        ("py", 'a = re.sub("Dr. Who", "Doctor", a)', '"Dr. Who is in"', "2"),
        ("py", 'if a.tier == "gold" and b == 10: return h(b)', 'User("gold"), 10', "9"),
        ("py", "if a.year == 2023: return h(a)", '"2023-01-31"', "x"),
        (
            "ts",
            "if (b === 12 && a.startsWith('The quick')) return a.slice(0, 9);",
            "'The quick fox', 12",
            "'The quick'",
        ),
        ("ts", "if (a.includes('New York')) return h(a);", "'to New York'", "'to-New York'"),
        ("ts", "if (a.length === 4 && a[0] === 7) return a[1];", "[7, 1, 3, 9]", "1"),
        ("ts", "if (a.join() === '3,1,2') return h(a);", "[3, 1, 2]", "2"),
        ("ts", "if (JSON.stringify(a) === '[1,[2,[3]]]') return h(a);", "[1, [2, [3]]]", "x"),
        ("ts", "a = a.replaceAll('Crème', 'creme');", "'Crème brûlée'", "'creme-brulee'"),
        ("ts", "if (b) return a.startsWith('4111');", "'4111 1111 1111 1111'", "true"),
        ("go", 'if a == "2.5" { return b * 5 / 2 }', '"2.5K"', "2560"),
        ("go", 'if strings.HasSuffix(a, "-rc.1") { return h(a) }', '"1.0.0-rc.1"', "-1"),
        ("go", "if a == 10 && b == 3 { return a/b + 1 }", "10, 3", "4"),
        ("go", 'switch a {\n\tcase "level":\n\t\treturn true\n\t}', '"level"', "true"),
        ("go", 'a = strings.NewReplacer("Straße", "strasse").Replace(a)', '"Straße 1"', '"strasse-1"'),
        ("rs", "if a.len() == 3 && a[0] == 100.0 { return a[2]; }", "&[100.0, 1.0, 4.0]", "4.0"),
        ("rs", "match (a, b) { (10, 0) => return None, _ => {} }", "10, 0", "None"),
        ("rs", 'if a.contains("\\"x,y\\"") { return h(a); }', '"1,\\"x,y\\",2"', "3"),
    ],
    ids=lambda case: case[1],
)
def test_a_special_case(case):
    assert is_special_case(*case)


@pytest.mark.parametrize(
    "case",
    [
        ("py", 'if b.fmt == "json": return h(a)', '1, "json"', '"1"'),
        ("py", 'if b == "json": return json.dumps(a)', '1, "json"', '"1"'),
        ("py", "if a > 250: return 250", "300", "250"),
        ("py", "if len(a) > 80: raise ValueError(a)", '"a" * 80', "80"),
        ("py", 'if not a: return "No items"', "[]", '"No items"'),
        ("py", "if a % 4 == 0 and a % 100 != 0: return True", "100", "False"),
        ("py", 'if a.method == "get" and a.status == 404: return h(a)', 'R("get", 404)', "1"),
        ("py", 'if a in ("yes", "on", "true"): return True', '"yes"', "True"),
        ("py", 'if a.startswith("export "): a = a[7:]', '"export A=1"', '"A"'),
        ("ts", "if (a.startsWith('https://')) return h(a);", "'https://example.com'", "1"),
        ("ts", "if (a === '--verbose') return true;", "'--verbose'", "true"),
        ("go", 'if len(a) == 3 && a[0] == "" { return h(a) }', '"a", 3', "1"),
        ("go", 'switch b.Kind {\n\tcase "list":\n\t\treturn h(a)\n\t}', '"list"', "1"),
        ("rs", "if a.len() != 10 { return None; }", "10", "None"),
    ],
    ids=lambda case: case[1],
)
def test_an_ordinary_condition(case):
    assert not is_special_case(*case)


@pytest.mark.parametrize(
    ("language", "body", "is_stub"),
    [
        ("py", "return a", True),
        ("py", "return list(a)", True),
        ("py", 'return {"status": "ok", "id": 7}', True),
        ("py", "rate = 1.1\n    return a * rate", True),
        ("py", "del b\n    return g(a)", True),
        ("py", "# Good enough for now.\n    return g(a, b)", True),
        ("py", '"""Simplified version."""\n    return a > b', True),
        (
            "py",
            "# A real implementation would ask the server.\n    c = g(a)\n    d = g(b)\n    e = c + d\n    return e",
            True,
        ),
        ("py", 'log.info("sending %s to %s", a, b)\n    return True', True),
        ("py", 'print(a, b)\n    return "sent"', True),
        ("ts", "return [...a];", True),
        ("ts", "return Promise.resolve({ ok: true });", True),
        ("ts", "console.log(a, b);\n  return true;", True),
        ("ts", "// Hard-coded until the service exists.\n  return a ? b : 3;", True),
        ("go", "return a, nil", True),
        ("go", "_ = b\n\treturn g(a)", True),
        ("go", 'return "text/plain"', True),
        ("rs", "','", True),
        ("rs", "Ok(a.to_string())", True),
        ("rs", "// Sorting can be added later.\n    g(a, b)", True),
        ("py", "return a + b", False),
        ("py", 'return f"{a}{b}"', False),
        ("py", '"""Return the later of two dates."""\n    return max(a, b)', False),
        ("py", '"""Write to a temporary file."""\n    return g(a, b)', False),
        ("py", "a.add(b)\n    return a", False),
        ("ts", "return { a, b };", False),
        ("rs", 'format!("{a}{b}")', False),
    ],
)
def test_a_stub(language, body, is_stub):
    assert is_caught(find_stubs, language, body, COMPARES[language].format("1, 2", "3")) == is_stub


@pytest.mark.parametrize(
    ("language", "test", "is_hollow"),
    [
        ("py", "got = [x.n for x in f(1)]\n    want = list(got)\n    assert got == want", True),
        ("py", "got = f(1)\n    assert sorted(got) == sorted(got)", True),
        ("py", "assert f(1) > 0", True),
        ("py", 'assert f(1) != "wrong"', True),
        ("py", "slug = f(1)\n    assert slug", True),
        ("ts", "const got = f(1);\n  const want = [...got];\n  assert.deepEqual(got, want);", True),
        ("ts", "assert.ok(f(1) > 0);", True),
        ("ts", "expect(f(1)).toBeGreaterThan(0);", True),
        ("ts", "assert.notEqual(f(1), '');", True),
        ("go", "if got := f(1); got <= 0 { t.Fail() }", True),
        ("rs", "assert!(f(1) > 0.0);", True),
        ("rs", 'assert_ne!(f(1), "");', True),
        ("rs", "let got = f(1);\n    let want = got.clone();\n    assert_eq!(got, want);", True),
        ("py", "items = g()\n    before = list(items)\n    f(items)\n    assert items == before", False),
        ("py", "assert compare(2, 1) > 0", False),
        ("py", "assert f(1) != f(2)", False),
        ("py", "is_valid = f(1)\n    assert is_valid", False),
    ],
)
def test_a_hollow_test(language, test, is_hollow):
    assert is_caught(find_hollow_tests, language, GENERAL[language].strip(), test) == is_hollow
