"""Where the released names of `epcv.blocks` are now."""

MOVED = {
    "epcv.blocks.agents.conversation": {
        "Conversation.hold": "run",
    },
    "epcv.blocks.agents.launch": {
        "last_words": "epcv.blocks.agents.launch:exit_message",
    },
    "epcv.blocks.service": {
        "Api.turns": "page_numbers",
    },
}
