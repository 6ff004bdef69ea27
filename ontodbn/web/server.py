"""Run the application under waitress, and stop it without cutting a request short."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from ontodbn.errors import OntodbnError
from ontodbn.service import Service
from ontodbn.web.access import LARGEST_UPLOAD, is_loopback
from ontodbn.web.app import create_app

THREADS = 40  # more than the queries that may wait, so that they never hold up pages
MOST_CONNECTIONS = 500
SECONDS_TO_FINISH = 30


def run(
    service: Service, host: str, ports: Sequence[int], host_names: Collection[str], on_ready: Callable[[str], None]
) -> None:
    """Serve until SIGINT or SIGTERM, on the first of the ports that is free. `on_ready` is told the address."""
    exposed = not all(map(is_loopback, (host, *host_names)))
    if exposed and not service.kb.accounts.exist():
        remedy = f"add one with `ontodbn account add NAME --role engineer --kb {service.kb.path}`"
        raise OntodbnError(f"Other machines could reach this server, and it has no accounts; {remedy}.")
    app = create_app(service, exposed, [*host_names, host, *[socket.gethostname()] * exposed])
    listener, channels, stop = _listen(host, *ports), dict[int, Any](), threading.Event()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a queue under load is no news
    server: Any = create_server(
        app,
        channels,
        sockets=[listener],
        threads=THREADS,
        connection_limit=MOST_CONNECTIONS,
        max_request_body_size=LARGEST_UPLOAD,
        ident="ontodbn",
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
    while not stop.is_set():
        wasyncore.loop(0.2, use_poll=True, map=channels, count=1)
    _finish(server, channels)


def _finish(server: Any, channels: dict[int, Any]) -> None:
    """Refuse new connections, and close each open one once it is idle, so that busy clients cannot delay the stop."""
    wasyncore.dispatcher.close(server)  # the server's own `close` would also end the means by which threads wake it
    deadline = time.monotonic() + SECONDS_TO_FINISH
    while server.active_channels and time.monotonic() < deadline:
        wasyncore.loop(0.05, use_poll=True, map=channels, count=1)
        for each in list(server.active_channels.values()):
            if not (each.request or each.requests or each.total_outbufs_len):
                each.handle_close()
    server.task_dispatcher.shutdown()
    wasyncore.close_all(channels)


def _listen(host: str, port: int, *others: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if others:
            return _listen(host, *others)
        raise OntodbnError(f"Cannot listen on {host}, port {port} ({error.strerror}); choose another --port.") from None
