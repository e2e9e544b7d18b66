"""The store writes only what has changed anew, and must miss no change."""

from epcv.change.spend import Call
from epcv.change.state import State, TaskRecord, Work
from epcv.change.store import Store, parse_state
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
    store = Store(tmp_path)
    store.replace(State(change="x", folder="x", plan="x", tasks={"01": TaskRecord(), "02": TaskRecord()}))
    for step in STEPS:
        before = store.read().model_copy(deep=True)
        with store.update() as state:
            step(state)
        assert before != state == Store(tmp_path).read() == parse_state(store.as_json(state), "the export")
        assert list(Store(tmp_path).read().tasks) == list(state.tasks)
