"""The embedded server's folder, and the record of the process that serves it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from epcv.files import write_atomically
from epcv.folders import data_folder, require_writable
from epcv.server.address import Connection

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Identity:
    """A process's id and start time, which tell it from a later process with the same id."""

    pid: int
    started: float
    after_boot: float

    @classmethod
    def of(cls, pid: int) -> "Identity":
        """Return the identity of the process that has this id now."""
        started = psutil.Process(pid).create_time()
        return cls(pid, started, started - psutil.boot_time())

    def alive(self) -> bool:
        """Return whether this process is still running."""
        try:
            now = Identity.of(self.pid)
            if psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE:
                return False
        except psutil.Error:
            return False
        # Setting the clock moves the first figure on Linux and the second on macOS.
        return min(abs(now.started - self.started), abs(now.after_boot - self.after_boot)) < 0.02


@dataclass(frozen=True)
class Record:
    """The content of server.json. It outlives its server, so that the next one keeps the port and the password."""

    process: Identity
    port: int
    auth: str
    version: str

    @property
    def connection(self) -> Connection:
        origin = f"http://{HOST}:{self.port}"
        return Connection(f"{origin}/api", origin, self.auth, None, embedded=True)


class Home:
    """The paths of the embedded server's files, in epcv's data folder."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = Path(root).expanduser().resolve() if root else data_folder()
        self.server = self.root / "server"
        self.prefect = self.server / "prefect"
        self.database = self.prefect / "prefect.db"
        self.runs = self.server / "runs"
        self.log = self.server / "server.log"
        self.lock = self.server / "start.lock"
        self.last_use = self.server / "last-use"
        self._record = self.server / "server.json"

    def require_writable(self) -> None:
        require_writable(self.server, "its server's data")

    def prepare(self) -> None:
        """Make the folders, which only the user may read."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.server.mkdir(mode=0o700, exist_ok=True)
        self.server.chmod(0o700)
        self.prefect.mkdir(exist_ok=True)

    def record(self) -> Record | None:
        """Return the last server's record, or None if it is missing or damaged."""
        try:
            saved = json.loads(self._record.read_bytes())
            process = identity_from(saved["process"])
            record = Record(process, int(saved["port"]), str(saved["auth"]), str(saved["version"]))
        except (OSError, ValueError, LookupError, TypeError):
            return None
        password = record.auth.partition(":")[2]
        if password and 0 < record.port < 2**16:
            return record
        return None

    def running(self) -> Record | None:
        """Return the record if its server is running."""
        record = self.record()
        if record and record.process.alive():
            return record
        return None

    def save(self, record: Record) -> None:
        write_atomically(self._record, json.dumps(asdict(record)).encode(), mode=0o600)


def identity_from(saved: dict[str, float]) -> Identity:
    """Return the identity that was saved as JSON."""
    return Identity(abs(int(saved["pid"])), float(saved["started"]), float(saved["after_boot"]))
