"""The options for live readings, which `monitor` and `serve` share, and the live half of `monitor`."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from ontodbn.cli.results import warn_of
from ontodbn.diagnosis.monitoring import Change

if TYPE_CHECKING:
    from ontodbn.service import Service
    from ontodbn.service.live.sources import Source

DAYS_KEPT = 1  # of readings, without --kb


@dataclass(frozen=True)
class Feeds:
    mqtt: str | None
    topics: Sequence[str]
    opcua: str | None
    webhook: str | None

    @property
    def is_live(self) -> bool:
        return bool(self.mqtt or self.opcua)

    @contextmanager
    def feeding(self, service: "Service", lasting: bool = True) -> Iterator[None]:
        from ontodbn.service.live import Live, Mqtt, OpcUa, Webhook

        sources: list[Source] = [Mqtt(self.mqtt, self.topics, lasting)] if self.mqtt else []
        sources += [OpcUa(self.opcua)] if self.opcua else []
        if self.webhook:
            Webhook(service, self.webhook)
        with Live(service, sources) if sources else nullcontext():
            yield


def feeds(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets the options as `feeds`."""

    @click.option("--mqtt", metavar="URL", help="A broker to take live readings from, such as mqtt://localhost.")
    @click.option("--topic", metavar="FILTER", multiple=True, help="The broker's topics; all by default. Repeatable.")
    @click.option("--opcua", metavar="URL", help="A server to take live readings from, such as opc.tcp://plc:4840.")
    @click.option("--webhook", metavar="URL", help="Announce each new or worsened case there.")
    @wraps(command)
    def with_feeds(mqtt: str | None, topic: Sequence[str], opcua: str | None, webhook: str | None, **rest: Any) -> None:
        if topic and not mqtt:
            raise click.UsageError("--topic needs a broker; name it with --mqtt.")
        command(feeds=Feeds(mqtt, topic, opcua, webhook), **rest)

    return with_feeds


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("ontodbn").setLevel(logging.INFO)


def follow(
    feeds: Feeds, models: Sequence[str], kb: Path | None, language: str | None, show: Callable[[Change], object]
) -> None:
    """Show each change until SIGINT or SIGTERM, or until nobody reads them."""
    from ontodbn.service import Service

    def shown(change: Change) -> None:
        try:
            show(change)
        except BrokenPipeError:
            stop.set()

    stop = threading.Event()
    start_logging()
    with TemporaryDirectory() as folder, Service(kb or Path(folder, "live.kb"), models, language) as service:
        warn_of(service.model.compiled.omissions)
        service.intake.on_change = shown
        if not kb:
            service.keep_readings(DAYS_KEPT)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        with feeds.feeding(service, lasting=bool(kb)):
            while not stop.wait(0.5):
                pass
