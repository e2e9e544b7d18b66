"""Where the released names of `epcv.team` are now."""

MOVED = {
    "epcv.team.claims": {
        "require_unclaimed": "epcv._compat.adapters.team:require_unclaimed",
    },
    "epcv.team.pool": {
        "label": "epcv._compat.adapters.team:label",
        "label_of": "epcv._compat.adapters.team:label_of",
        "listed": "epcv._compat.adapters.team:listed",
        "reschedule": "epcv._compat.adapters.team:reschedule",
    },
    "epcv.team.slots": {
        "*": "epcv.flows.slots",
        "agent_slot": "epcv._compat.adapters.team:agent_slot",
        "set_limit": "epcv._compat.adapters.team:set_limit",
    },
    "epcv.team.supervisor": {
        "*": "epcv.flows.supervisor",
        "BEAT": "epcv.flows.supervisor:HEARTBEAT_SECONDS",
        "Supervisor": "epcv._compat.adapters.team:Supervisor",
        "beating": "epcv._compat.adapters.team:beating",
        "is_scheduled": "epcv._compat.adapters.team:is_scheduled",
        "night_of": "epcv._compat.adapters.team:night_of",
        "take_up": "epcv._compat.adapters.team:take_up",
        "under_way": "epcv._compat.adapters.team:under_way",
    },
    "epcv.team.wishes": {
        "*": "epcv.team.deploy_options",
        "Wishes": "epcv.team.deploy_options:DeployOptions",
    },
}
