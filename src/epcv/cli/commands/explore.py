"""`epcv explore`."""

from epcv.cli import arguments as arg


def explore(
    request: arg.RequestText,
    key: arg.Key = "",
    complexity: arg.Level = None,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Explore a request, and leave its gate open."""
    from epcv.cli.launch import Launch, Options

    Launch(Options("explore", complexity=complexity), local, verbose).request(request, key)
