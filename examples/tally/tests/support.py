import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def tally(*arguments):
    return subprocess.run([sys.executable, "-m", "tally", *arguments], cwd=ROOT, capture_output=True, text=True)
