"""Serves MLflow's UI on a local store."""

import errno
import os
import socket
import sys
from typing import NoReturn

from biasaudit.base.errors import InvalidInputError
from biasaudit.tracking.address import UI_HOST, Address
from biasaudit.tracking.client import Client
from biasaudit.tracking.links import Links, newest_links


def prepare(address: Address, port: int) -> Links:
    """Check the store and the port, and return the pages that are worth opening first."""
    if address.is_server:
        raise InvalidInputError(f"{address} has its own UI; open that address in a browser")
    if address.is_missing:
        raise InvalidInputError(
            f"There is no {address.database}; run an audit in this folder first, or pass "
            "--tracking-uri"
        )
    try:
        socket.create_server((UI_HOST, port)).close()
    except OSError as error:
        taken = "is taken. If `biasaudit ui` is already serving this store, use that one"
        raise InvalidInputError(
            f"Port {port} {taken if error.errno == errno.EADDRINUSE else 'may not be used'}",
            f"Choose another, as with --port {port + 1 if 1024 <= port < 65535 else 5001}",
        ) from error
    address.remember_port(port)
    return newest_links(Client(address))


def serve(address: Address, port: int) -> NoReturn:
    os.environ["MLFLOW_BACKEND_STORE_URI"] = address.uri  # not an argument: it may hold a password
    server = ["server", "--host", UI_HOST, "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", *server])
