"""Where the released names of `epcv.run` are now."""

MOVED = {
    "epcv.run.answers": {
        "*": "epcv.run.gates.answers",
    },
    "epcv.run.branch": {
        "*": "epcv.run.checkout.branch",
        "give_up_draft": "epcv._compat.adapters.run:give_up_draft",
    },
    "epcv.run.checkout.advice": {
        "worktree_warnings(site)": "checkout",
    },
    "epcv.run.checkout.held": {
        "Checkout(around)": "context",
        "Checkout.bench": "check_runner",
        "Checkout.is_checkout": "is_main",
        "CheckoutContext(memory)": "cache",
        "CheckoutContext.memory": "cache",
        "Undone(touched)": "protected",
        "Undone(undone)": "code",
        "Undone.touched": "protected",
        "Undone.undone": "code",
    },
    "epcv.run.checkout.pool": {
        "WorktreePool(around)": "context",
    },
    "epcv.run.checkout.setup": {
        "install_again(around)": "context",
        "install_again(site)": "checkout",
        "new_dependencies(site)": "checkout",
    },
    "epcv.run.commits": {
        "Commits(ledger)": "plan_sync",
    },
    "epcv.run.context": {
        "Run.agent_slot": "epcv._compat.adapters.run:agent_slot",
        "Run.around": "checkouts.context",
        "Run.at_tip": "epcv.run.coding:at_tip",
        "Run.coding": "epcv.run.coding:coding",
        "Run.enter_branch": "checkouts.enter_branch",
        "Run.exit_code": "epcv._compat.adapters.run:exit_code",
        "Run.hand_task": "epcv._compat.adapters.run:hand_task",
        "Run.holding_home": "epcv.run.coding:holding_home",
        "Run.home": "checkouts.home",
        "Run.landing": "commits.queue",
        "Run.last_words": "epcv._compat.adapters.run:last_words",
        "Run.ledger": "plan_sync",
        "Run.log": "host.log",
        "Run.longest_wait": "epcv._compat.adapters.run:longest_wait",
        "Run.reading": "checkouts.for_reading",
        "Run.require_time": "pacing.require_time",
        "Run.require_unpaused": "pacing.require_unpaused",
        "Run.return_to_branch": "checkouts.return_to_branch",
        "Run.run_baseline": "epcv.run.coding:run_baseline",
        "Run.sites": "checkouts.pool",
        "Run.stepping": "reporter.step",
        "Run.steps": "pacing.steps",
        "Run.stop_reason": "epcv._compat.adapters.run:stop_reason",
        "Run.superseded": "pacing.superseded",
        "Run.take_step": "epcv._compat.adapters.run:take_step",
        "Run.warn_once": "reporter.warn_once",
    },
    "epcv.run.divergence": {
        "*": "epcv.run.plan.divergence",
    },
    "epcv.run.ending": {
        "*": "epcv.run.result",
        "ending_of": "epcv._compat.adapters.run:ending_of",
        "final_word": "epcv.run.result:result_of_coding",
    },
    "epcv.run.gate_views": {
        "*": "epcv.run.gates.views",
    },
    "epcv.run.handwork": {
        "*": "epcv.run.manual",
        "next_by_hand": "epcv.run.manual:next_manual_task",
    },
    "epcv.run.home_edits": {
        "*": "epcv.run.checkout.pool",
        "note_prepared": "epcv.run.checkout.home_edits:note_prepared",
        "save_edits": "epcv.run.checkout.home_edits:save_edits",
    },
    "epcv.run.job": {
        "BLOCKED": "epcv.change.state:BLOCKED",
        "Job(site)": "checkout",
        "Job.bench": "check_runner",
        "Job.carry": "defer",
        "Job.site": "checkout",
        "masked": "epcv.workspace.masking:masked",
    },
    "epcv.run.ledger": {
        "*": "epcv.run.plan.sync",
        "Ledger": "epcv.run.plan.sync:PlanSync",
    },
    "epcv.run.limits": {
        "Patience": "epcv.run.limits:RateLimitBackoff",
    },
    "epcv.run.locate": {
        "*": "epcv.run.lookup.locate",
    },
    "epcv.run.look": {
        "*": "epcv.run.lookup.status",
        "look": "epcv.run.lookup.status:read_status",
    },
    "epcv.run.opening": {
        "*": "epcv.run.startup",
        "checkout_lock": "epcv.run.checkout.held:checkout_lock",
        "open_run": "epcv._compat.adapters.run:open_run",
        "rejection": "epcv.run.result:rejection",
    },
    "epcv.run.options": {
        "BY_HAND": "epcv.run.options:MANUAL_MODES",
    },
    "epcv.run.orders": {
        "*": "epcv.run.plan.planning",
    },
    "epcv.run.outcomes": {
        "ALREADY_COMPLETE": "epcv.change.transitions:ALREADY_COMPLETE",
    },
    "epcv.run.plan.planning": {
        "withdraw_amendment(ledger)": "plan_sync",
    },
    "epcv.run.preparing": {
        "*": "epcv.run.checkout.setup",
    },
    "epcv.run.pushing": {
        "*": "epcv.run.finish.pushing",
    },
    "epcv.run.recovery": {
        "*": "epcv.run.checkout.recovery",
    },
    "epcv.run.removals": {
        "*": "epcv.run.plan.removals",
        "as_looked_at": "epcv.run.plan.removals:without_forgotten",
        "note_texts": "epcv.change.held_work:note_texts",
    },
    "epcv.run.request": {
        "*": "epcv.run.lookup.request",
    },
    "epcv.run.session": {
        "*": "epcv.run.context",
        "Run": "epcv._compat.adapters.run:Run",
    },
    "epcv.run.site": {
        "*": "epcv.run.checkout.held",
        "Aftermath": "epcv.run.checkout.held:Undone",
        "Site": "epcv.run.checkout.held:Checkout",
        "Surroundings": "epcv.run.checkout.held:CheckoutContext",
    },
    "epcv.run.sites": {
        "*": "epcv.run.checkout.pool",
        "Sites": "epcv.run.checkout.pool:WorktreePool",
    },
    "epcv.run.squash": {
        "*": "epcv.run.finish.squash",
    },
    "epcv.run.stashing": {
        "*": "epcv.run.plan.stashing",
        "edited_since_carried": "epcv._compat.adapters.plan_edits:edited_since_carried",
        "set_aside": "epcv.change.held_work:is_set_aside",
        "stash_work_of_removed": "epcv._compat.adapters.plan_edits:stash_work_of_removed",
        "stash_work_set_aside": "epcv._compat.adapters.plan_edits:stash_work_set_aside",
    },
    "epcv.run.watchdog": {
        "*": "epcv.run.checkout.watchdog",
    },
    "epcv.run.worktree_advice": {
        "*": "epcv.run.checkout.advice",
    },
    "epcv.run.wrap_up": {
        "*": "epcv.run.finish.wrap_up",
    },
    "epcv.run.wrap_up_text": {
        "*": "epcv.run.finish.text",
        "Outcome": "epcv._compat.adapters.finish:Outcome",
    },
}
