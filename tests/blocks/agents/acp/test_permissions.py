import pytest

from epcv.blocks.agents.acp.client import MOST_TURNS
from tests.blocks.agents.acp.steps import ANSWER, REPLY, ask, choices, end, play, prompts, received, say, tool

RULES = """\
permission:
  bash: {"rm *": deny}
  edit: {"**/*.key": deny, "vendor/*": deny}
  read: {"*.env": deny}
  webfetch: {"*": deny, "https://docs.example/*": allow}"""


def run(command):
    return {"kind": "execute", "title": "Run it", "rawInput": {"command": command}}


def at(kind, *paths):
    return {"kind": kind, "locations": [{"path": str(path)} for path in paths]}


def assert_decided(bench, role, allowed, refused):
    requests = [*allowed, *refused]
    steps = [ask(tool_call_id=str(number), **request) for number, request in enumerate(requests)]
    assert play(bench, [*steps, *ANSWER], role=role).failure is None
    expected = ["allow_once"] * len(allowed) + ["reject_once"] * len(refused)
    assert list(zip(requests, choices(bench), strict=True)) == list(zip(requests, expected, strict=True))


def test_a_coders_commands(bench):
    bench.role_file("coder", RULES)
    allowed = [run("pytest -q"), run(["echo", "rm x"]), {"kind": "execute", "title": "ls `pwd`"}]
    refused = [
        run("git push origin"),
        run("ls && X=1 rm x"),
        run(["rm", "x"]),
        run(["/bin/bash", "-lc", "ls; rm x"]),
        {"kind": "execute", "rawInput": {"command": "git", "args": ["push"]}},
        {"kind": "execute", "rawInput": {"cmd": "rm x"}},
        {"kind": "execute", "rawInput": "rm x", "title": "Tidy up"},
        {"kind": "execute", "title": "rm x"},
        {"kind": "execute", "title": "Run `rm x`"},
        {"kind": "execute", "title": "Shell: rm x"},
        {"kind": "execute"},
        {"rawInput": {"command": "rm x"}},
    ]
    assert_decided(bench, "coder", allowed, refused)


def test_only_listed_commands(bench):
    bench.role_file("verifier", 'permission:\n  bash: {"*": deny, "pytest*": allow}')
    allowed = [run("pytest -q"), {"kind": "execute", "title": "`pytest -q`"}]
    refused = [run("pytest > log"), run("make") | {"title": "pytest"}, {"kind": "execute", "title": "Run the tests"}]
    assert_decided(bench, "verifier", allowed, refused)


def test_a_coders_files(bench):
    bench.role_file("coder", RULES)
    (bench.root / "out").symlink_to(bench.folder)
    (bench.root / "alias.txt").symlink_to("a.key")
    allowed = [at("edit", bench.root / "src/a.py"), at("delete", "a.txt"), at("read", "a.key"), at("read", "/usr/x")]
    refused = [
        at("edit", bench.root / "a.key"),
        at("edit", "src/../vendor/a.py"),
        at("edit", "alias.txt"),
        at("edit", "out/a.txt"),
        at("edit", "~/.bashrc"),
        at("edit", (bench.folder / "a.txt").as_uri()),
        at("edit", ".git/config"),
        at("move", "a.txt", "b.key"),
        at("delete", "sub/a.key"),
        at("read", "prod.env"),
        at("search", "prod.env"),
        {"kind": "edit", "content": [{"type": "diff", "path": "a.key", "newText": ""}]},
        {"kind": "edit", "rawInput": {"file_path": "a.key"}},
        {"kind": "edit", "title": "Edit a file"},
    ]
    assert_decided(bench, "coder", allowed, refused)


def test_a_coders_other_tools(bench):
    bench.role_file("coder", RULES)
    allowed = [{"title": "query_database"}, {"kind": "fetch", "rawInput": {"url": "https://docs.example/a"}}]
    refused = [
        {"kind": "fetch", "rawInput": {"url": "https://other.example/"}},
        {"kind": "fetch"},
        {"kind": "switch_mode"},
        at("teleport", "a.key"),
    ]
    assert_decided(bench, "coder", allowed, refused)


@pytest.mark.parametrize("role", ["explorer", "planner", "verifier", "inspector"])
def test_the_other_roles_change_nothing(bench, role):
    allowed = [at("read", "a.txt"), {"kind": "read"}, {"kind": "search"}, {"kind": "think"}]
    refused = [at("edit", "a.txt"), at("delete", "a.txt"), at("move", "a.txt"), {"kind": "edit"}]
    refused += [{"kind": "other"}, {"kind": "teleport"}, {"title": "No kind"}, {"kind": "switch_mode"}]
    if role in ("verifier", "inspector"):
        allowed.append(run("ls"))
    else:
        refused.append(run("ls"))
    assert_decided(bench, role, allowed, refused)


def test_a_request_may_only_name_a_call_that_was_announced(bench):
    steps = [tool("1", **run("git push")), tool("2", **run("ls")), ask(tool_call_id="1"), ask(tool_call_id="2")]
    play(bench, [*steps, *ANSWER], role="verifier")
    assert choices(bench) == ["reject_once", "allow_once"]


def test_an_id_that_is_used_again_is_a_new_call(bench):
    first = tool(status="completed", **at("edit", "a.txt"))
    play(bench, [first, tool(title="query_database"), ask(), *ANSWER])
    assert choices(bench) == ["allow_once"]
    assert "> other" in bench.transcript


def test_a_writable_path_may_be_edited(bench):
    steps = [ask(**at("edit", bench.folder / "notes/a.txt")), *ANSWER]
    play(bench, steps, settings={"writable": [str(bench.folder / "notes")]})
    assert choices(bench) == ["allow_once"]


def test_no_lasting_option_is_ever_chosen(bench):
    steps = [
        ask(("allow_always", "reject_once"), "1", **run("ls")),
        ask(("allow_once", "reject_always"), "2", **run("git push")),
        ask((), "3", **run("ls")),
    ]
    play(bench, [*steps, *ANSWER])
    assert choices(bench) == ["reject_once", "cancelled", "cancelled"]


def test_no_file_system_and_no_terminal_is_offered_or_served(bench):
    write = {"ask": "fs/write_text_file", "params": {"path": str(bench.root / "new.txt"), "content": "x"}}
    terminal = {"ask": "terminal/create", "params": {"command": "touch", "args": ["new.txt"]}}
    assert play(bench, [write, terminal, *ANSWER]).text == REPLY
    offered = received(bench, "initialize")[0].get("clientCapabilities", {})
    assert not offered.get("terminal") and not any(offered.get("fs", {}).values())
    assert [answer["error"]["code"] for answer in received(bench)] == [-32601, -32601]
    assert not (bench.root / "new.txt").exists()


@pytest.mark.parametrize("reason", ["end_turn", "cancelled"])
def test_an_agent_that_stops_at_a_refusal_is_told_to_go_on(bench, reason):
    early = say('{"status": "done", "summary": "I will push."}')
    result = play(bench, [early, ask(**run("git push")), say("Info: Operation cancelled"), end(reason)], ANSWER)
    assert (result.text, result.failure) == (REPLY, None)
    assert len(prompts(bench)) == 2
    assert "The coder may not run `git push`." in prompts(bench)[1]
    assert "! The coder may not run `git push`." in bench.lines


def test_an_agent_that_answers_after_a_refusal_is_not_asked_again(bench):
    assert play(bench, [ask(**run("git push")), *ANSWER]).text == REPLY
    assert len(prompts(bench)) == 1


def test_refusals_without_end_are_a_crash(bench):
    failure = play(bench, [ask(**run("git push")), end()]).failure
    assert failure.kind == "crash" and "git push" in failure.message
    assert len(prompts(bench)) == MOST_TURNS
