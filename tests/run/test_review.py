"""The review of a change: its model, and each way in which it is shown."""

import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from epcv.config.load import load_config
from epcv.errors import Refused
from epcv.run.lookup.locate import find_change
from epcv.run.lookup.request import existing_change
from epcv.run.review.markdown import review_markdown
from epcv.run.review.model import ChangedFile, Kind, Remark
from epcv.run.review.page import review_page
from epcv.run.review.reading import read_review
from epcv.run.review.terminal import review_text
from tests.run import jobs
from tests.support.project import CHECK, EPCV, FOLDER, KEY, NAME, miss
from tests.support.scripted_agent import usual_reply

FILE = "shop/rate01.py"
SCRIPT = "<script>document.title='run'</script>"


def review_of(shop):
    return read_review(find_change(KEY, shop.root), load_config(shop.root), shop.look())


@pytest.fixture
def worked(shop):
    """Task 01 has an accepted concern on line 2, and task 02 a fix round and a warning."""
    shop.configure(checks=[CHECK])
    accepting = usual_reply("verifier") | {"accepted": [{"path": FILE, "reason": "It is a formula."}]}
    warning = usual_reply("verifier") | {"verdict": "PASS_WITH_WARNINGS", "warnings": [f"See `total` {SCRIPT}"]}
    shop.script(
        {
            "coder 01": [{"run": f"echo 'X = \"<b>\"  # noqa' >> {FILE}"}],
            "verifier 01": [{"reply": accepting}],
            "coder 02": [miss("02"), {}],
            "verifier 02": [{"reply": warning}],
        }
    )
    jobs.work(shop, jobs=1, inspected=True)
    shop.epcv("verify", KEY)
    return shop


def test_a_review_follows_the_branch_and_its_base(worked):
    review = review_of(worked)
    assert review.ready and review.headline == "Ready to merge into main."
    assert {file.path for file in review.work.files} == worked.changed()
    assert review.next_steps() == [("Open a pull request", f"epcv finish {NAME} --pr")]

    worked.commit_on("main", {"NOTES.txt": "Hello\n"})
    review = review_of(worked)
    assert (review.ready, review.merging.behind) == (True, 1) and "1 commit behind main" in review_text(review)

    worked.commit_on("main", {FILE: "PERCENT = 100\n"})
    before = worked.git("for-each-ref"), worked.git("status", "--porcelain")
    found = worked.json("review", KEY)
    assert (found["ready"], found["verified"], found["behind"], found["conflicts"]) == (False, True, 2, [FILE])
    assert found["next"] == [f"epcv sync {NAME}"] and "NOTES.txt" not in str(found["files"])
    assert (worked.git("for-each-ref"), worked.git("status", "--porcelain")) == before

    worked.git("switch", "--quiet", "main")
    worked.git("merge", "--quiet", "--no-edit", "-X", "theirs", jobs.BRANCH)
    review = review_of(worked)
    assert review.headline == "Merged into main." and len(review.work.files) == 4


def test_what_needs_a_person_comes_in_order_and_at_its_present_line(worked):
    worked.commit_on(jobs.BRANCH, {FILE: "# Rates.\n\n" + worked.read(FILE)})
    task = f"{FOLDER}/03-tasks-02-rate.md"
    worked.write(task, worked.read(task) + "- [ ] It is quick\n")
    review = review_of(worked)
    kinds = [remark.kind for remark in review.attention]
    assert kinds == [Kind.CONCERN, Kind.WARNING, Kind.OTHER_COMMIT, Kind.EDIT, Kind.ROUNDS]
    concern, _, other, edit, rounds = review.attention
    assert (concern.task, concern.place) == ("01", f"{FILE}:4") and concern.message.endswith("It is a formula.")
    assert f"Edit {FILE}" in other.message and edit.message.endswith("New or edited: task 02.")
    assert rounds.message.startswith("It took 2 attempts. (1) ") and "unittest" in rounds.message
    assert not review.ready and review.next_steps() == [("To verify it", f"epcv verify {NAME}")]
    assert "See `total` \\<script>" in review_markdown(review)

    files = [ChangedFile(f"long/{'path/' * 40}{number}", number) for number in range(300)]
    remarks = [Remark(Kind.WARNING, "word " * 500, "01", FILE, 3)] * 300
    for count in (1, 3, 14, 300):
        large = replace(review, attention=remarks[:count], work=replace(review.work, files=files[:count]))
        lines = review_text(large, 80).splitlines()
        assert len(lines) <= 40 and max(len(line) for line in lines if "epcv " not in line) <= 80


def test_the_diff_is_a_patch_of_the_work_alone(worked):
    worked.commit_on(jobs.BRANCH, {"logo.bin": "\0\x1b[2J\r\n"})
    patch = subprocess.check_output([*EPCV, "review", "shop-1-ra", "--diff"], cwd=worked.root, env=worked.env)
    worked.git("switch", "--quiet", "main")
    subprocess.run(["git", "apply", "--index"], input=patch, cwd=worked.root, check=True)
    assert all(path.startswith(".agents/") for path in worked.git("diff", "--name-only", jobs.BRANCH).split())
    assert b".agents" not in patch
    assert "cannot be written" in worked.epcv("review", KEY, "--html", "no/such/page.html", code=2)


def test_a_stuck_task_leads_to_its_work(shop):
    shop.configure("fix_rounds = 0", checks=[CHECK])
    shop.script({"coder 01": [miss("01")]})
    jobs.work(shop, jobs=1)
    text = review_text(review_of(shop), short=True)
    assert "Not ready to merge into main. 1 of 2 tasks done." in text and "Task 01 (Add rate 01) is failed." in text
    assert f"git stash apply {shop.look().state.tasks['01'].stash}" in text


@pytest.mark.parametrize(
    ("old", "new", "coders"),
    [
        ("PERCENT is 1", "PERCENT is one", 1),
        ("- [ ] PERCENT is 1", "- [ ] PERCENT is 1\n- [ ] It is documented", 2),
        ("Add shop.rate01", "Add shop.vat", 2),
        ("PERCENT is 1", "PERCENT is 1", 2),
    ],
    ids=["a corrected criterion", "a further criterion", "another objective", "no edit"],
)
def test_only_a_correction_spares_the_coder(shop, old, new, coders):
    shop.configure("fix_rounds = 0", checks=[CHECK])
    shop.script({"verifier 01": [{"reply": {"verdict": "FAIL", "summary": "No.", "fix": "Fix it."}}, {}]})
    jobs.work(shop, jobs=1)
    task = f"{FOLDER}/03-tasks-01-rate.md"
    shop.write(task, shop.read(task).replace(old, new))
    shop.epcv("reset", KEY, "01", "--from-stash")
    jobs.work(shop, jobs=1)
    assert shop.statuses() == ["done", "done"]
    assert (len(shop.calls("coder", "01")), len(shop.calls("verifier", "01"))) == (coders, 2)
    assert "An earlier try" not in shop.calls("verifier", "01")[1]["prompt"]


def test_a_prefix_names_a_change_but_no_other_ticket(shop):
    shop.write(".agents/changes/SHOP-21-refunds/00.request.md", "Refunds\n")
    assert [find_change(text, shop.root).name for text in ("shop-1-r", "rat", "ref")] == [NAME, NAME, "SHOP-21-refunds"]
    with pytest.raises(Refused, match=f"could be {NAME} or SHOP-21-refunds"):
        find_change("SHOP", shop.root)
    with pytest.raises(Refused, match="no change or plan file called SHOP-2"):
        find_change("SHOP-2", shop.root)
    assert existing_change("rat", shop.root) is None and existing_change("rat", shop.root, by_prefix=True)


@pytest.mark.team
def test_the_page_works_offline_on_a_phone_in_the_dark_and_by_keyboard(worked, page):
    worked.commit_on(jobs.BRANCH, {"shop/table.py": "".join(f"ROW_{n} = '{SCRIPT}'\n" for n in range(20_000))})
    worked.commit_on(jobs.BRANCH, {"uv.lock": "pin = 1\n"})
    worked.commit_on(jobs.BRANCH, {'shop/"><i>.txt': f"{SCRIPT}\u202e{'wide' * 200}\n"})
    file = worked.scratch / "review.html"
    file.write_text(review_page(find_change(KEY, worked.root).git, review_of(worked)))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(file.as_uri())

    assert requested == [file.as_uri()] and page.locator("script, i, b").count() == 0
    expect(page.get_by_text(f"{SCRIPT}<U+202E>wide")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    folded = page.locator("details[id^=file]:not([open]) > summary > code").all_inner_texts()
    assert folded == ["shop/table.py", "uv.lock"]
    concern = page.locator("tr:has(.remark)").first
    assert "# noqa" in concern.evaluate("row => row.previousElementSibling.textContent")

    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(concern).to_be_in_viewport()
    page.locator("summary", has_text="uv.lock").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_text("pin = 1")).to_be_visible()

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds == {"rgb(255, 255, 255)", "rgb(13, 17, 23)"}
