"""Where the released names of `epcv.blocks` are now."""

MOVED = {
    "epcv.blocks.agents.api.conversation": {
        "Conversation.hold": "run",
    },
    "epcv.blocks.agents.conversation": {
        "*": "epcv.blocks.agents.api.conversation",
    },
    "epcv.blocks.agents.endpoint": {
        "*": "epcv.blocks.agents.api.endpoint",
    },
    "epcv.blocks.agents.launch": {
        "last_words": "epcv.blocks.agents.launch:exit_message",
    },
    "epcv.blocks.agents.toolbox": {
        "*": "epcv.blocks.agents.api.toolbox",
    },
    "epcv.blocks.service": {
        "Api.turns": "page_numbers",
    },
}
