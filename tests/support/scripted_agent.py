"""A `command` agent for the tests. It does honest work on a small package, unless its script says otherwise.

The script, script.json in the given folder, maps "coder 01" or "coder" to a list of turns, of which the last repeats.
A turn may have: idle (do no work), run (a shell command), wait (seconds), print, reply and exit.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path


def usual_reply(role, prompt=""):
    count = re.search(r"each of the (\d+) numbered", prompt)
    numbers = range(1, int(count[1]) + 1 if count else 2)
    return {
        "explorer": {"summary": "The shop has prices and nothing else.", "complexity": "simple"},
        "coder": {"status": "done", "summary": "Added the rate."},
        "verifier": {
            "verdict": "PASS",
            "summary": "It does what the task says.",
            "criteria": [{"number": number, "met": True, "evidence": "Called it."} for number in numbers],
            "layers": dict.fromkeys(("automated", "behavioural", "operational", "security"), "Sound."),
        },
        "inspector": {"verdict": "PASS", "summary": "The parts fit."},
    }.get(role)


def add_rate(task):
    number = int(re.sub(r"\D", "", task))
    module = f"rate{number:02}"
    Path(f"shop/{module}.py").write_text(f"PERCENT = {number}\n")
    test = f"from unittest import TestCase\n\nfrom shop.{module} import PERCENT\n\n\nclass Rate(TestCase):\n"
    Path(f"tests/test_{module}.py").write_text(
        f"{test}    def test_it(self):\n        assert PERCENT == {number}, PERCENT\n"
    )


def main(folder):
    role, task, prompt = os.environ["EPCV_ROLE"], os.environ.get("EPCV_TASK"), sys.stdin.read()
    script = json.loads((folder / "script.json").read_text())
    key = next((key for key in (f"{role} {task}", role) if key in script), None)
    log = folder / "calls.jsonl"
    earlier = sum(json.loads(line)["key"] == key for line in log.read_text().splitlines()) if key else 0
    call = {"key": key, "role": role, "task": task, "round": os.environ.get("EPCV_ROUND"), "prompt": prompt}
    call |= {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ), "time": time.time()}
    with log.open("ab", buffering=0) as file:
        file.write(json.dumps(call).encode() + b"\n")

    turn = script[key][min(earlier, len(script[key]) - 1)] if key else {}
    if role == "coder" and not turn.get("idle") and not task.startswith(("merge-", "fix-")):
        add_rate(task)
    if "run" in turn:
        subprocess.run(turn["run"], shell=True, stdout=sys.stderr, env=os.environ | {"SCRATCH": str(folder)})
    time.sleep(turn.get("wait", 0))
    print(turn.get("print", ""))
    if reply := turn.get("reply", usual_reply(role, prompt)):
        print(json.dumps(reply))
    sys.exit(turn.get("exit", 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
