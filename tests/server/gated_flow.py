"""Run as a script: a flow that prints its id, then waits at a gate or hangs in a subflow's task."""

import sys
import time

from epcv.server.connection import activate, connect
from epcv.server.runs import register_run

activate(connect(say=lambda _: None))

from prefect import flow, pause_flow_run, runtime, task  # noqa: E402
from prefect.input import RunInput  # noqa: E402


class Form(RunInput):
    decision: str


@task
def hang():
    time.sleep(120)


@flow
def inner():
    hang()


@flow
def outer():
    register_run(runtime.flow_run.id)
    print("run", runtime.flow_run.id, flush=True)
    if sys.argv[1] == "hang":
        inner()
    print("answer", pause_flow_run(wait_for_input=Form, key="plan-1", poll_interval=0.2).decision)


outer()
