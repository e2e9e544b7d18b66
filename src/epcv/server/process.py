"""The embedded server's own process. `embedded` starts it, and hands it a listening socket."""

import asyncio
import contextlib
import gc
import os
import socket
import sqlite3
import sys
import threading
import traceback

from epcv.server import prefect_internals
from epcv.server.api import Api
from epcv.server.busy_retry import RepeatWhileBusy
from epcv.server.embedded import private_settings
from epcv.server.home import Home, Record
from epcv.server.monitor import Monitor
from epcv.server.signin import SignIn

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def settings(home: Home, record: Record) -> dict[str, str]:
    """Return Prefect's settings for the embedded server, as environment variables."""
    origin = record.connection.ui_url
    return private_settings(home) | {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_API_AUTH_STRING": record.auth,
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        # Task events are written in batches, so that they seldom hold the database while a subflow starts.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
        # Relative, so that the UI works through a forwarded port too.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Otherwise Prefect writes its copy of the UI into site-packages.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.prefect / "ui"),
        "PREFECT_UI_URL": origin,
    }


async def open_database(home: Home) -> None:
    """Migrate the database. One that is damaged, or from a newer Prefect, is set aside: it holds no progress."""
    from alembic.util import CommandError
    from sqlalchemy.exc import DatabaseError

    if not home.database.exists() or not home.database.stat().st_size:
        prefect_internals.block_types_memo_file(home.prefect).unlink(missing_ok=True)
    try:
        _check_integrity(home)
        await prefect_internals.migrate_database()
    except (CommandError, DatabaseError, sqlite3.DatabaseError) as error:
        if not _means_damage(error):
            raise
        for path in home.prefect.glob(f"{home.database.name}*"):
            path.replace(path.with_name(f"unreadable-{path.name}"))
        raise RuntimeError(f"The database was unreadable, and is set aside: {error}") from error


def _check_integrity(home: Home) -> None:
    with contextlib.closing(sqlite3.connect(home.database)) as database:
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict)


def _means_damage(error: Exception) -> bool:
    """Return whether the error is about the database's content, and not about a lock or a full disk, say."""
    sqlite_error = getattr(error, "orig", error)
    # A failed integrity check and an unknown migration have no code.
    code = getattr(sqlite_error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    primary_code = code & 0xFF
    return primary_code in _DAMAGE_CODES


async def serve(home: Home, record: Record, listener: socket.socket) -> None:
    """Run Prefect's server on the socket, until a signal or the monitor stops it."""
    import uvicorn

    await open_database(home)
    app = SignIn(RepeatWhileBusy(prefect_internals.server_app()), record.auth)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, lifespan="on", log_level="warning", timeout_graceful_shutdown=2, timeout_keep_alive=60)
    server = uvicorn.Server(config)
    monitor = Monitor(home, Api(record.connection))

    def stop_when_due() -> None:
        reason = monitor.watch()
        print(f"Stopping: {reason}.", flush=True)
        server.should_exit = True

    threading.Thread(target=stop_when_due, daemon=True).start()
    await server.serve([listener])


def main() -> None:
    """Serve on the socket whose descriptor is the first argument."""
    # The starter closes this pipe once it has saved the record.
    sys.stdin.read()
    home = Home()
    record = home.record()
    if not record or record.process.pid != os.getpid():
        sys.exit("The command that started this server ended before recording it.")
    os.environ.update(settings(home, record))
    # Prefect's import fails if this names no file.
    if not os.path.isfile(os.environ.get("SSL_CERT_FILE", "")):
        os.environ.pop("SSL_CERT_FILE", None)
    # Importing Prefect makes a great many objects that live for good; looking through them only costs time.
    gc.disable()
    try:
        listener = socket.socket(fileno=int(sys.argv[1]))
        asyncio.run(serve(home, record, listener))
    except Exception:
        traceback.print_exc()
        # A database thread left open would keep a failed server alive, and its starter waiting.
        os._exit(1)


if __name__ == "__main__":
    main()
