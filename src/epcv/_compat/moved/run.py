"""Where the released names of `epcv.run` are now."""

MOVED = {
    "epcv.run.answers": {
        "*": "epcv.run.gates.answers",
    },
    "epcv.run.branch": {
        "*": "epcv.run.checkout.branch",
    },
    "epcv.run.checkout.held": {
        "Checkout.is_checkout": "is_main",
    },
    "epcv.run.context": {
        "Run.around": "context",
        "Run.ledger": "plan_sync",
        "Run.sites": "worktrees",
    },
    "epcv.run.divergence": {
        "*": "epcv.run.plan.divergence",
    },
    "epcv.run.ending": {
        "*": "epcv.run.result",
        "final_word": "epcv.run.result:exit_message",
    },
    "epcv.run.gate_views": {
        "*": "epcv.run.gates.views",
    },
    "epcv.run.handwork": {
        "*": "epcv.run.manual",
    },
    "epcv.run.home_edits": {
        "*": "epcv.run.checkout.pool",
    },
    "epcv.run.job": {
        "Job.site": "checkout",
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
    },
    "epcv.run.orders": {
        "*": "epcv.run.plan.planning",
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
    },
    "epcv.run.request": {
        "*": "epcv.run.lookup.request",
    },
    "epcv.run.session": {
        "*": "epcv.run.context",
    },
    "epcv.run.site": {
        "*": "epcv.run.checkout.held",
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
    },
}
