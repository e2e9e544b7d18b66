"""The yardstick: subflows of three empty tasks, one after another. Prints the seconds that each takes."""

import sys
import time

from epcv.server.connection import activate, connect


def main(count: int) -> None:
    activate(connect(local=True, say=lambda _: None))
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE

    @task(cache_policy=NO_CACHE)
    def step() -> None:
        pass

    @flow(retries=3)
    def child() -> None:
        for _ in range(3):
            step()

    @flow
    def parent() -> float:
        child()
        started = time.monotonic()
        for _ in range(count):
            child()
        return (time.monotonic() - started) / count

    print(parent())


if __name__ == "__main__":
    main(int(sys.argv[1]))
