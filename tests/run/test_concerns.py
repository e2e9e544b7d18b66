"""The verifier fails a task for a concern, or accepts it with a reason."""

import pytest

from tests.run import jobs
from tests.support.project import CHECK, FOLDER
from tests.support.scripted_agent import usual_reply

FILE = "shop/rate01.py"


def accepting(path=FILE, reason="The line is a formula."):
    return {"reply": usual_reply("verifier") | {"accepted": [{"path": path, "reason": reason}]}}


def work(shop, verifier, top="", tables=""):
    shop.configure(top=f"fix_rounds = 1\n{top}", tables=tables, checks=[CHECK])
    (shop.root / FOLDER / "03-tasks-02-rate.md").unlink()
    shop.commit_all()
    shop.script({"coder": [{"run": f"echo 'X = 1  # noqa' >> {FILE}"}, {}], "verifier": verifier})
    jobs.work(shop, jobs=1)
    return shop.look().as_json()["tasks"][0]


@pytest.mark.parametrize("verifier", [[accepting()], [{}, accepting(f"./{FILE}:2")]], ids=["at once", "asked again"])
def test_an_accepted_concern_is_a_warning_with_its_reason(shop, verifier):
    task = work(shop, verifier)
    [warning] = task["warnings"]
    assert (task["status"], task["attempts"], len(shop.calls("verifier"))) == ("done", 1, len(verifier))
    assert warning.startswith(f"{FILE}:2: `noqa`") and warning.endswith("The line is a formula.")
    assert f"{FILE}:2" in shop.calls("verifier")[0]["prompt"]


@pytest.mark.parametrize("reply", [{}, accepting("shop/other.py"), accepting(reason=" ")])
def test_a_concern_that_is_passed_over_twice_fails_the_round(shop, reply):
    task = work(shop, [reply, reply, {}])
    assert (task["status"], task["attempts"], task["warnings"]) == ("done", 2, [])
    assert f"{FILE}:2: `noqa`" in shop.calls("coder")[1]["prompt"]


@pytest.mark.parametrize(
    ("settings", "warnings"),
    [({"top": "concerns_as_warnings = true"}, 1), ({"tables": '[allow]\nsuppressions = ["shop/"]'}, 0)],
)
def test_the_settings_need_no_verifiers_word(shop, settings, warnings):
    task = work(shop, [{}], **settings)
    assert (task["attempts"], len(task["warnings"]), len(shop.calls("verifier"))) == (1, warnings, 1)
