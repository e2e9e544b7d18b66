"""What a file in `languages/` says about a language."""

from enum import StrEnum, auto
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from re import Pattern
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict

AstGrepRule = dict[str, Any]


class Role(StrEnum):
    """A part of a program. A language gives an ast-grep rule for each that it has, which captures the $NAMES here."""

    COMMENT = auto()
    DOCSTRING = auto()
    STRING = auto()
    NUMBER = auto()
    NAME = auto()
    """A variable's name, where it is read or written."""
    BLOCK = auto()
    """A list of statements."""
    FUNCTION = auto()
    """A function with a $NAME and a $BODY."""
    PARAMETER = auto()
    """A parameter's name. The receiver, such as `self`, is none."""
    TYPE = auto()
    """A type that names parameters or results, which no body need read."""
    BINDING = auto()
    """Gives a $VALUE to a $NAME."""
    CALL = auto()
    """A call of $NAME, which is the last part of a dotted name."""

    BRANCH = auto()
    """A $CONDITION, perhaps with its $RESULT. In a case of a switch, the token $THEN stands between the two."""
    NOT_AN_INPUT = auto()
    """A literal in a condition that no input is compared with: a threshold, a key or a type's name."""
    CONJUNCTION = auto()
    """A condition, or a pattern, that needs all of its parts."""
    EXCLUSION = auto()
    """A comparison that holds for all values but one."""
    REFUSAL = auto()
    """A statement that raises an error."""
    TABLE = auto()
    """A collection that is written out. Its children are its rows."""
    KEY = auto()
    """A table's key that is a string, although it has no quotes."""
    LOOKUP = auto()
    """Searches a $TABLE."""
    TEST_DETECTION = auto()
    """Asks whether tests are running."""

    TEST = auto()
    """One test, with its $NAME."""
    TEST_CODE = auto()
    """Tests and their helpers, inside a source file."""
    SKIP = auto()
    """Always keeps the test that it is in from counting."""
    ASSERTION = auto()
    """Can fail a test. What it claims is its $CLAIM, or else the whole of it."""
    HELPER_CALL = auto()
    """A call that looks as if it asserts something."""
    GROUP = auto()
    """A claim that means the same as its $INNER."""
    BOTH = auto()
    """A claim that needs its $LEFT and its $RIGHT."""
    EITHER = auto()
    """A claim that needs only its $LEFT or its $RIGHT."""
    COMPARISON = auto()
    """A claim that compares a $LEFT with a $RIGHT."""
    WEAK_CLAIM = auto()
    """A claim that nearly any result meets."""
    EMPTY_CLAIM = auto()
    """A claim that every result meets."""
    MUTED = auto()
    """Code that never runs, or whose failures are swallowed."""
    OPTIONAL = auto()
    """Code that a wrong result may bypass."""
    LOOP = auto()
    """A loop over a $VALUE."""
    MOCK = auto()
    """Replaces the function that $TARGET ends with. The replacement may have an $ALIAS."""
    MODULE_MOCK = auto()
    """Replaces the module at the path $TARGET."""

    NOTHING = auto()
    """An empty or zero value, or a statement that does nothing or returns such a value."""
    UNFINISHED = auto()
    """Code that says that it is not implemented."""
    ABSTRACT = auto()
    """Code in which a function is meant to have no implementation."""
    ANNOTATION = auto()
    """Code, other than a comment, that may hold a suppression."""
    RETURNED = auto()
    """The value that a function returns."""
    UNCHANGED = auto()
    """A value that is only a variable, or a copy of one."""
    LOGGING = auto()
    """A statement that only logs or prints."""
    NOT_MUTATED = auto()
    """Code that tests are not expected to notice, such as logging."""


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rewrite(_Data):
    """Replaces a node with `text`, in which $TEXT is the node's own text and $INDENT is its line's indentation."""

    rule: AstGrepRule | None = None
    """The nodes that it applies to. By default, any."""
    suffixes: list[str] = []
    """The files that it applies to. By default, all."""
    text: str


class Blank(_Data):
    """For a language in which an emptied function returns no value of its type, so that its callers crash."""

    crash: Pattern[str]
    """Matches the output of such a crash, or of a test that only wanted an empty value."""
    rewrites: list[Rewrite]
    """They turn a returned value into the empty one of its type. The first that applies is used."""


class Language(_Data):
    """The contents of one file in `languages/`."""

    shared: list[Any] = []
    """A place for YAML anchors."""
    read_as: dict[Pattern[str], str] = {}
    """Replacements, each of the same length, that are made before parsing."""
    roles: dict[Role, AstGrepRule]
    suppression: Pattern[str]
    """Matches a directive that silences a linter, a type checker or a coverage tool."""
    strictness: Pattern[str] | None = None
    """Matches a directive that makes such a tool stricter. Its first group lists what it turns on."""
    usual_in_tests: Pattern[str]
    """Matches the directives that a test needs in order to pass a wrong value on purpose."""
    runners: list[str]
    """The test runners that run this language, as reports name them."""
    build_error: Pattern[str]
    """Matches the output of a run whose code did not build."""
    leaves_builds: bool = False
    """A test command may leave compiled code in ignored files, where a later command would use it."""
    empty: list[Rewrite]
    """Ways to make a function return at once, by rewriting its first statement. The first that builds is used."""
    pass_through: list[Rewrite]
    """Ways to make a function return its first $ARGUMENT, by rewriting its first statement."""
    blank: Blank | None = None
    mutants: list[Rewrite]


def language_of(path: str) -> tuple[Language, str] | None:
    """Return a file's language and the name of its grammar, or None if it is in no known language."""
    entry = _read("index").get(PurePosixPath(path).suffix)
    if not entry:
        return None
    name, grammar = entry
    return _language(name), grammar


@cache
def _language(name: str) -> Language:
    return Language.model_validate(_read(name))


@cache
def _read(name: str) -> Any:
    return yaml.safe_load((files(__package__) / "languages" / f"{name}.yml").read_bytes())
