"""Where the released names of `epcv.flows` are now."""

MOVED = {
    "epcv.flows.announce": {
        "*": "epcv.flows.notifications",
    },
    "epcv.flows.artifacts": {
        "create": "epcv._compat.adapters.flow_clients:create_artifact",
    },
    "epcv.flows.attend": {
        "*": "epcv.flows.lifecycle",
        "attend": "epcv._compat.adapters.lifecycle:attend",
    },
    "epcv.flows.by_hand": {
        "*": "epcv.flows.manual",
    },
    "epcv.flows.change": {
        "hand_over": "epcv.flows.change:record_progress",
    },
    "epcv.flows.deploy": {
        "deploy_repository(wishes)": "options",
    },
    "epcv.flows.deploying": {
        "*": "epcv.flows.deploy",
    },
    "epcv.flows.gates": {
        "LeftWaiting": "epcv.flows.pausing:LeftWaiting",
        "NEVER": "epcv.flows.pausing:NEVER",
    },
    "epcv.flows.order": {
        "*": "epcv.flows.parameters",
        "Order": "epcv.flows.parameters:Parameters",
    },
    "epcv.flows.prefect_link": {
        "Link.api": "epcv._compat.adapters.flow_clients:link_api",
        "server": "epcv._compat.adapters.flow_clients:server",
    },
    "epcv.flows.shift": {
        "*": "epcv.flows.worker_run",
        "LONGEST_WAIT": "epcv.flows.worker_host:LONGEST_WAIT",
        "work_shift": "epcv.flows.worker_run:run_on_worker",
    },
    "epcv.flows.worker_run": {
        "run_on_worker(order)": "parameters",
    },
    "epcv.flows.working": {
        "*": "epcv.flows.worker",
        "ensure_pool": "epcv._compat.adapters.flow_clients:ensure_pool",
    },
    "epcv.flows.task_loop": {
        "run_task": "epcv._compat.adapters.task_loop:run_task",
    },
}
