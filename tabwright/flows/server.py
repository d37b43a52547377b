"""A temporary Prefect server that cannot outlive this process.

Prefect's own temporary server is orphaned when its parent is killed. This one watches a pipe
from the parent, which closes however the parent ends.
"""

import atexit
import gc
import os
import secrets
import shutil
import socket
import tempfile
import threading
from functools import cached_property

from tabwright.core.child import Child, Parent, module_command
from tabwright.core.errors import TabwrightError

GC_THRESHOLD = 50_000
"""By default, Python collects garbage far more often during Prefect's imports than it pays."""


class TemporaryServer:
    """A Prefect server in a child process. The constructor returns at once, so that the model can load meanwhile."""

    def __init__(self) -> None:
        self.password = f"tabwright:{secrets.token_urlsafe()}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        self.process = Child(module_command(__name__), inherited | {"PREFECT_SERVER_API_AUTH_STRING": self.password})

    @cached_property
    def url(self) -> str:
        """The address of its API. The first use waits until the server has started."""
        if not (started := self.process.receive()):
            raise TabwrightError("Prefect's temporary server did not start; set PREFECT_API_URL to use your own.")
        return f"http://127.0.0.1:{started['port']}/api"


_server: TemporaryServer | None = None
_starting = threading.Lock()


def temporary_server() -> TemporaryServer:
    """Return the one server of this process, so that only the first run of a program waits for it to start."""
    global _server
    with _starting:
        if _server is None or _server.process.status is not None:
            _server = TemporaryServer()
            atexit.register(_server.process.stop)
        return _server


def _create_tables(file: str) -> None:
    """Create Prefect's tables from its models: replaying its migrations would be two thirds of the server's start."""
    from prefect.server.database.orm_models import Base
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.schema import CreateIndex, CreateTable

    with create_engine(f"sqlite:///{file}", poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql("PRAGMA synchronous = OFF")
        for table in Base.metadata.tables.values():
            connection.execute(CreateTable(table))
            for index in (index for index in table.indexes if index.unique):
                connection.execute(CreateIndex(index, if_not_exists=True))


def _serve() -> None:
    home = tempfile.mkdtemp(prefix="tabwright-prefect-")
    parent = Parent(clean_up=lambda: shutil.rmtree(home, ignore_errors=True))
    unneeded = ("PREFECT_UI_ENABLED", "PREFECT_API_DATABASE_MIGRATE_ON_START", "PREFECT_API_BLOCKS_REGISTER_ON_START")
    os.environ.update(dict.fromkeys(unneeded, "0"), PREFECT_HOME=home)
    gc.set_threshold(GC_THRESHOLD)
    import uvicorn
    from prefect.server.api.server import create_app

    _create_tables(f"{home}/prefect.db")
    listener = socket.create_server(("127.0.0.1", 0))

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                parent.send(port=listener.getsockname()[1])

        def handle_exit(self, sig: int, frame: object) -> None:
            """Ignore Ctrl-C: it reaches the whole process group, and the flow still has its state to report."""

    Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="critical")).run([listener])


if __name__ == "__main__":
    _serve()
