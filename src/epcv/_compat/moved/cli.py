"""Where the released names of `epcv.cli` are now."""

MOVED = {
    "epcv.cli.demo": {
        "*": "epcv.cli.commands.demo",
    },
    "epcv.cli.finish": {
        "*": "epcv.cli.commands.finish",
    },
    "epcv.cli.handing": {
        "*": "epcv.cli.submit",
    },
    "epcv.cli.reading": {
        "OneTask": "epcv.cli.arguments:OneTask",
        "logs": "epcv.cli.commands.logs:logs",
        "report": "epcv.cli.commands.report:report",
        "status": "epcv.cli.commands.status:status",
    },
    "epcv.cli.running": {
        "Detach": "epcv.cli.arguments:Detach",
        "amend": "epcv.cli.commands.amend:amend",
        "batch": "epcv.cli.commands.batch:batch",
        "code": "epcv.cli.commands.code:code",
        "commit": "epcv.cli.commands.commit:commit",
        "explore": "epcv.cli.commands.explore:explore",
        "plan": "epcv.cli.commands.plan:plan",
        "resume": "epcv.cli.commands.resume:resume",
        "run": "epcv.cli.commands.run:run",
        "verify": "epcv.cli.commands.verify:verify",
    },
    "epcv.cli.server": {
        "*": "epcv.cli.commands.ui",
        "server_app": "epcv.cli.commands.server:server_app",
        "start": "epcv.cli.commands.server:start",
        "status": "epcv.cli.commands.server:status",
        "stop": "epcv.cli.commands.server:stop",
        "ui": "epcv.cli.commands.ui:ui",
    },
    "epcv.cli.setup": {
        "doctor": "epcv.cli.commands.doctor:doctor",
        "init": "epcv.cli.commands.init:init",
    },
    "epcv.cli.steering": {
        "approve": "epcv.cli.commands.approve:approve",
        "pause": "epcv.cli.commands.pause:pause",
        "reject": "epcv.cli.commands.reject:reject",
        "reset": "epcv.cli.commands.reset:reset",
        "revise": "epcv.cli.commands.revise:revise",
        "skip": "epcv.cli.commands.skip:skip",
        "stop": "epcv.cli.commands.stop:stop",
    },
    "epcv.cli.team": {
        "Pool": "epcv.cli.arguments:Pool",
        "deploy": "epcv.cli.commands.deploy:deploy",
        "queue": "epcv.cli.commands.queue:queue",
        "worker": "epcv.cli.commands.worker:worker",
    },
}
