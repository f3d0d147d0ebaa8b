"""Makes SIGTERM stop the command as Ctrl-C does, and both within seconds."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from biasaudit.base.errors import AuditError

STOPPED = "Stopped. The same command resumes the audit."
_GRACE_SECONDS = 7
_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # a shell starts a background job with the first ignored


@contextmanager
def stoppable() -> Iterator[None]:
    """Stop on SIGINT or SIGTERM. A long forward pass can keep Python from reacting, so a thread
    listens too, and ends the process. The output folder is consistent at every moment.
    """
    heard, told = socket.socketpair()
    told.setblocking(False)
    left = threading.Event()

    def watch() -> None:
        with heard:
            while number := heard.recv(1):
                if number[0] in _SIGNALS and not left.wait(_GRACE_SECONDS):
                    os.write(2, f"\n{STOPPED}\n".encode())
                    os._exit(AuditError.exit_code)

    threading.Thread(target=watch, name="stopping", daemon=True).start()
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in _SIGNALS}
    before = signal.set_wakeup_fd(told.fileno())
    try:
        yield
    finally:
        left.set()
        signal.set_wakeup_fd(before)
        for each, handler in handlers.items():
            signal.signal(each, handler)
        told.close()


@contextmanager
def until_stopped() -> Iterator[None]:
    """Inside `stoppable`, let a signal end only this block, so that what follows has its time."""
    before = signal.set_wakeup_fd(-1)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.set_wakeup_fd(before)
