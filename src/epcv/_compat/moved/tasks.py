"""Where the released names of `epcv.tasks` are now."""

MOVED = {
    "epcv.tasks.ask": {
        "Asking(site)": "checkout",
        "Asking.site": "checkout",
    },
}
