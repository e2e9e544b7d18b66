"""The store writes only what has changed anew, and must miss no change."""

import json

import pytest

from epcv.change.spend import Call
from epcv.change.state import RuleResult, State, TaskRecord, Work
from epcv.change.store import DamagedState, Store, parse_state
from epcv.change.transitions import complete, reopen
from epcv.run.job import failure

STEPS = [
    lambda state: state.tasks["01"].notes.append("A hint"),
    lambda state: setattr(state.tasks["01"], "work", Work(commit="abc")),
    lambda state: setattr(state.tasks["01"].work, "stage", "coded"),
    lambda state: state.tasks["01"].failures.append(failure("checks", "Red")),
    lambda state: state.calls.append(Call(role="coder", task="01", seconds=1)),
    lambda state: complete(state, "01", inspect=True),
    lambda state: state.tasks["01"].warnings.append("Flaky"),
    lambda state: state.log.__setitem__(0, state.log[0].model_copy(update={"details": "Other"})),
    lambda state: reopen(state, "01", actor="inspector"),
    lambda state: state.log.pop(),
    lambda state: setattr(state, "tasks", {'a "b"': TaskRecord(), "01": state.tasks["01"]}),
    lambda state: state.tasks.clear(),
]


def test_each_update_reaches_the_disk_and_the_export(tmp_path):
    store = begun(tmp_path)
    for step in STEPS:
        before = store.read().model_copy(deep=True)
        with store.update() as state:
            step(state)
        assert before != state == Store(tmp_path).read() == parse_state(store.as_json(state), "the export")
        assert list(Store(tmp_path).read().tasks) == list(state.tasks)


def begun(folder, tasks=2):
    store = Store(folder)
    store.replace(State(change="x", folder="x", plan="x", tasks={f"{n:02}": TaskRecord() for n in range(1, tasks + 1)}))
    return store


def try_once_more(store):
    with store.update_task("01") as record:
        record.attempts += 1


def attempts_on_disk(store):
    return Store(store.folder).read().tasks["01"].attempts


def test_an_update_writes_as_much_in_a_large_plan_as_in_a_small_one(tmp_path):
    added = []
    for store in (begun(tmp_path / "small", 2), begun(tmp_path / "large", 500)):
        before = store.path.read_bytes()
        try_once_more(store)
        assert store.path.read_bytes().startswith(before) and attempts_on_disk(store) == 1
        added.append(store.path.stat().st_size - len(before))
    assert added[1] == pytest.approx(added[0], abs=9)  # A seal has up to ten digits.


def test_the_file_stays_bounded_and_ends_as_plain_json(tmp_path):
    store = begun(tmp_path)
    for number in range(41):
        with store.update_task("01") as record:
            record.notes = ["x" * 50_000]
            record.attempts = number
        assert store.path.stat().st_size < 400_000 and attempts_on_disk(store) == number
    store.fold_updates()
    assert json.loads(store.path.read_bytes())["tasks"]["01"]["attempts"] == 40


def test_an_update_cut_short_at_any_byte_never_happened(tmp_path):
    store = begun(tmp_path)
    try_once_more(store)
    whole = store.path.stat().st_size
    with store.update_task("01") as record:
        record.attempts = 2
        record.notes = [',"seal":0}\n']
    data = store.path.read_bytes()
    zeroed = data[:whole] + b"\0" * 40 + data[whole + 40 :]
    for left in (*(data[:end] for end in range(whole, len(data) - 1)), zeroed):
        store.path.write_bytes(left)
        assert attempts_on_disk(store) == 1
    try_once_more(Store(tmp_path))
    assert attempts_on_disk(store) == 2


@pytest.mark.parametrize("attempts", [0, 1, 2])
def test_an_edit_to_any_entry_is_noticed_and_undone(tmp_path, attempts):
    store = begun(tmp_path)
    try_once_more(store)
    try_once_more(store)
    store.path.write_bytes(store.path.read_bytes().replace(b'"attempts":%d' % attempts, b'"attempts":77'))
    with pytest.raises(DamagedState, match="changed by hand"):
        attempts_on_disk(store)
    try_once_more(store)
    assert attempts_on_disk(store) == 3


def test_damage_says_what_is_wrong_apart_from_what_happens_next():
    with pytest.raises(DamagedState) as raised:
        parse_state(b"{", "state.json")
    assert raised.value.problem == "state.json is damaged."
    assert str(raised.value) == "state.json is damaged. The next run rebuilds it from PROGRESS.md and git."


def test_two_processes_lose_none_of_each_others_updates(tmp_path):
    run = begun(tmp_path)
    command = Store(tmp_path)
    for store in (run, run, command, command, run, run, command):
        try_once_more(store)
    run.fold_updates()
    assert attempts_on_disk(run) == 7


def test_a_store_that_was_removed_is_not_brought_back_by_folding(tmp_path):
    store = begun(tmp_path)
    try_once_more(store)
    store.path.unlink()
    store.fold_updates()
    assert not store.path.exists()


def test_a_copy_of_a_finished_task_is_not_compared_in_depth_ever_after(tmp_path, monkeypatch):
    store = begun(tmp_path)
    with store.update_task("01") as record:
        record.evidence = [RuleResult(rule="checks", outcome="passed")]
    ahead = store.read().fork(["01"])
    for state in (ahead, store.read()):
        state.tasks["01"].status = "done"
    store.as_json(ahead)
    store.as_json(store.read())
    monkeypatch.setattr(RuleResult, "__eq__", lambda *_: pytest.fail("Compared in depth"))
    assert b'"rule":"checks"' in store.as_json(store.read())
