"""What a command does before it starts the embedded server."""

import subprocess
import sys


def test_neither_prefect_nor_the_rules_are_imported_before_the_server_starts():
    script = "import sys, epcv.cli.main, epcv.cli.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "epcv.run.startup" in loaded
    assert "prefect" not in loaded
    assert "epcv.evidence.examine" not in loaded
