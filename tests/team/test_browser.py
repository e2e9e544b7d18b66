"""Gates answered in headless Chromium. The agent is scripted. Screenshots are left in each test's folder."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.project import KEY, NAME, miss, plan_reply
from tests.support.scripted_agent import usual_reply
from tests.team.crew import slowly
from tests.team.servers import AUTH, Host

pytestmark = pytest.mark.team
expect.set_options(timeout=90_000)
QUESTIONS = [
    {"question": "Should rates be whole percentages?", "suggested": "yes", "choices": ["yes", "no"]},
    {"question": "Which country's rates come first?", "suggested": "Germany"},
]


def log_in(page, api):
    page.goto(api.connection.page_url("runs"))
    page.locator("input[type=password]").fill(AUTH)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "login" not in url)


def open_form(page, url):
    page.goto(url)
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Resume").click()
    form = page.get_by_role("dialog", name="Resume Flow Run")
    expect(form.get_by_role("button", name="Select Decision")).to_be_visible()
    return form


def choose(form, decision):
    form.get_by_role("button", name="Select Decision").click()
    form.page.get_by_role("option", name=decision).click()


def answer(form, decision, picture=None, **texts):
    choose(form, decision)
    for label, text in texts.items():
        form.get_by_role("textbox", name=label.replace("_", " ")).fill(text)
    resume = form.get_by_role("button", name="Resume", exact=True)
    if picture:
        form.screenshot(path=picture, animations="disabled")
    resume.click()
    expect(form).to_be_hidden()


def refusal_of(form):
    with form.page.expect_response("**/resume") as sent:
        form.get_by_role("button", name="Resume", exact=True).click()
    return sent.value.json()["details"].get("reason", "")


def test_a_plan_is_read_revised_and_approved_in_the_browser(shop, common_worker, page, tmp_path):
    shop.script({"planner": [plan_reply("01"), plan_reply("01", "02")], "coder 01": [miss("01"), {}]})
    shop.deploy("--pool", "epcv")
    log_in(page, shop.api)
    page.goto(shop.api.connection.page_url(f"deployments/deployment/{shop.deployment('change')['id']}/run"))
    expect(page.get_by_text("What you want done")).to_be_visible()
    page.get_by_role("textbox", name="request").fill("Rates")
    page.get_by_role("textbox", name="key").fill(KEY)
    page.get_by_role("textbox", name=re.compile("asked.by", re.IGNORECASE)).fill("Requester")
    page.get_by_role("button", name="Submit").click()
    run = slowly(lambda: shop.runs("change"), "the form's run")[0]["id"]
    url = shop.api.connection.run_url(run)
    shop.reaches(run, "Suspended", "direction-1")
    answer(open_form(page, url), "approve", tmp_path / "direction.png")

    shop.reaches(run, "Suspended", "plan-2")
    form = open_form(page, url)
    expect(form).to_contain_text("Accept this plan of 1 task?")
    expect(form).to_contain_text("Task 01: Add rate 01. Files: shop/rate01.py")
    expect(form).to_contain_text(f"in {shop.name}, asked for by Requester.")
    assert shop.api.flow_run(run)["name"] == f"{NAME} at the plan gate"
    stale = open_form(page.context.new_page(), url)
    choose(stale, "approve")
    # A tab in the background does not poll, so it never sees the run leave this gate.
    as_last_seen = shop.api.flow_run(run)
    stale.page.route(f"**/api/flow_runs/{run}", lambda route: route.fulfill(json=as_last_seen))
    reading = page.context.new_page()
    reading.goto(form.get_by_role("link").get_attribute("href"))
    expect(reading.get_by_role("cell", name="Add rate 01")).to_be_visible()
    reading.screenshot(path=tmp_path / "artifact.png")
    reading.close()
    answer(form, "revise", tmp_path / "plan.png", Note="Add the reduced rate too.", Your_name="Reviewer")

    shop.reaches(run, "Suspended", "plan-3")
    assert "Add the reduced rate too." in shop.calls("planner")[1]["prompt"] and shop.calls("coder") == []
    slowly(lambda: shop.api.request("POST", f"/flow_runs/{run}/input/filter", {"prefix": "suspended-plan-3"}), "a form")
    assert "version_you_read" in refusal_of(stale)
    expect(stale.page.get_by_text("version_you_read")).to_be_visible()
    stale.page.screenshot(path=tmp_path / "stale.png", animations="disabled")
    # Once it polls again it shows the new plan, and still holds the decision on the old one.
    stale.page.unroute_all()
    expect(stale).to_contain_text("Accept this plan of 2 tasks?")
    assert "version_you_read" in refusal_of(stale)
    stale.page.close()
    assert shop.api.flow_run(run)["state_name"] == "Suspended"
    form = open_form(page, url)
    expect(form).to_contain_text("Accept this plan of 2 tasks?")
    answer(form, "approve", Your_name="Reviewer")
    shop.reaches(run, "Completed")
    assert shop.pushed(NAME) == ["01", "02"] and len(shop.calls("planner")) == 2
    assert "Reviewer" in shop.remote("show", f"epcv/{NAME}:.agents/changes/{NAME}/PROGRESS.md")
    review = shop.artifacts(run)[f"{NAME.lower()}-review"]
    assert all(text in review for text in ("| Requester | Requested |", "| Reviewer | Plan gate: revise |", "+PERCENT"))

    page.goto(shop.api.connection.run_url(shop.tasks()["01"]["flow_run_id"]))
    expect(page.get_by_text("Attempt 1 failed (checks)").first).to_be_visible()
    page.screenshot(path=tmp_path / "task-log.png")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text(f"{NAME.lower()}-task-01").click()
    for text in ("+PERCENT = 1", "Called it.", "987654"):
        expect(page.get_by_text(text).first).to_be_visible()
    page.screenshot(path=tmp_path / "task.png")


def test_a_foreground_gate_is_answered_in_the_browser_even_after_a_kill(shop, page, tmp_path):
    asking = {"reply": usual_reply("explorer") | {"questions": QUESTIONS}}
    shop.script({"explorer": [asking, {}], "planner": [plan_reply("01")]})
    with Host(shop.scratch) as host:
        blocks = (
            "from prefect.blocks.notifications import CustomWebhookNotificationBlock as Custom\n"
            "from prefect.blocks.webhook import Webhook\n"
            f"Webhook(url='{host.url}/hook/webhook').save('team')\n"
            f"Custom(name='team', url='{host.url}/hook/block', json_data={{'text': '{{{{subject}}}} {{{{body}}}}'}})"
            ".save('team')"
        )
        subprocess.run([sys.executable, "-c", blocks], env=shop.env, cwd=tmp_path, check=True)
        shop.configure(tables='[team]\nnotify = ["slack-webhook/missing", "webhook/team", "custom-webhook/team"]')
        process = shop.start("run", "Rates", "--id", KEY)
        log_in(page, shop.api)
        url = slowly(lambda: host.notices, "a notification")[0]["url"]
        run = url.rpartition("/")[2]
        shop.reaches(run, "Paused", "interview-1")
        answer(open_form(page, url), "approve", tmp_path / "interview.png", Question_2="Norway")
        shop.reaches(run, "Paused", "direction-2")
        assert "Norway" in shop.calls("explorer")[1]["prompt"]
        answer(open_form(page, url), "approve")

        shop.reaches(run, "Paused", "plan-3")
        slowly(lambda: len(host.notices) == 6, "the third gate's notifications")
        process.kill()
        process.wait()
        answer(open_form(page, url), "approve", Your_name="Reviewer")
        said = shop.epcv("run", KEY)

    assert "The plan gate: approve, by Reviewer." in said and "slack-webhook/missing was not sent" in said
    assert shop.landed() == ["01"] and len(shop.calls("planner")) == 1
    assert [notice["event"] for notice in host.notices if "webhook" in notice["path"]] == [*["gate"] * 3, "finished"]
    assert f"{NAME} waits at its interview gate" in host.notices[1]["text"] and url in host.notices[1]["text"]
