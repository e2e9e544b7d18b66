"""A question about a gate outlasts whatever else ends or starts meanwhile. Without Prefect."""

import threading

from epcv.change import lock
from epcv.config.load import load_config
from epcv.run.checkout.held import new_records_folder
from epcv.run.lookup.locate import find_change
from epcv.run.verification.tip import verify_at_rest
from tests.run import bare
from tests.support.project import KEY


def test_a_run_that_ends_leaves_the_explorers_worktree_until_the_question_is_over(shop):
    with bare.opened(shop.root) as run:
        pool = run.checkouts.pool
        with lock.exclusively(run.store.question_lock), run.checkouts.for_a_question() as checkout:
            run.checkouts.remove_worktrees()
            assert (checkout.workspace.root / "shop/prices.py").exists()
        left_by_a_killed_question = pool.make("reading", "HEAD", set_up=False).workspace.root
    assert not left_by_a_killed_question.exists()


def test_verifying_the_tip_does_not_take_a_question_for_a_dead_run(shop):
    shop.work()
    change = find_change(KEY, shop.root)
    verifying = threading.Thread(target=verify_at_rest, args=(change, load_config(shop.root), print, print))
    with lock.exclusively(change.store.question_lock):
        records = new_records_folder(change)
        records.mkdir(parents=True)
        verifying.start()
        verifying.join(1)
        has_survived = records.exists()
    verifying.join()
    assert has_survived
