"""A small agent that speaks the Agent Client Protocol, and follows the script in the file that it is given.

A script has the steps for each method, and under "turns" those for each prompt; the last turn repeats. A step is a
message to send, or one of the actions in `perform`. Everything that the agent receives is logged beside the script.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

SESSION = "session-1"
USUAL = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": SESSION}}],
}


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit(0)
    with open(Path(sys.argv[1]).with_suffix(".log"), "a") as log:
        log.write(line)
    return json.loads(line)


def send(message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def perform(step, request_id):
    match step:
        case {"result": _} | {"error": _}:
            send({"id": request_id} | step)
        case {"update": update}:
            send({"method": "session/update", "params": {"sessionId": step.get("session", SESSION), "update": update}})
        case {"ask": method, "params": params}:
            send({"id": "asked", "method": method, "params": {"sessionId": SESSION} | params})
            receive()
        case {"print": text}:
            print(text, flush=True)
        case {"shell": script}:
            subprocess.run(script, shell=True, stdin=subprocess.DEVNULL)
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"exit": message}:
            sys.exit(message)


def main():
    script = USUAL | json.loads(Path(sys.argv[1]).read_text())
    turns = script["turns"]
    while True:
        request = receive()
        steps = script.get(request["method"], [{"result": {}}])
        if request["method"] == "session/prompt":
            steps = turns.pop(0) if len(turns) > 1 else turns[0]
        for step in steps:
            perform(step, request["id"])


if __name__ == "__main__":
    main()
