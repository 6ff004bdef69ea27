"""Readings from an MQTT broker, which keeps each message until it is stored here."""

import os
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from ontodbn.errors import RemoteError, import_extra
from ontodbn.service.live.messages import read_message
from ontodbn.service.live.sources import Delivery, address
from ontodbn.wording import printable

if TYPE_CHECKING:
    from ontodbn.service.live.feeding import Live

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
MOST_IN_FLIGHT = 30_000  # messages; a broker's usual 20 would make each batch as small
SESSION_SECONDS, KEEPALIVE_SECONDS = 7 * 86_400, 30
HOW_TO_LOG_IN = "set ONTODBN_MQTT_USER and ONTODBN_MQTT_PASSWORD in the environment"


class Mqtt:
    """With `lasting`, the broker keeps what is published while this program is away."""

    def __init__(self, url: str, topics: Sequence[str] = (), lasting: bool = True) -> None:
        self._url = address(url, list(PORTS), "mqtt://localhost:1883", HOW_TO_LOG_IN)
        self.name, self._topics, self._lasting = f"{self._url.scheme}://{self._url.netloc}", topics or ["#"], lasting
        if self._url.scheme.startswith("mqtt") and self._url.path.strip("/"):
            raise RemoteError(self.name, "has a topic in its address", "give that with --topic")
        import_extra("paho.mqtt", "mqtt")

    def listen(self, live: "Live", on_connected: Callable[[], None]) -> None:
        from paho.mqtt.packettypes import PacketTypes
        from paho.mqtt.properties import Properties

        # Each connection has its own, since a broker that has lost the session gives the numbers to other messages.
        client, stored = self._client(live.identity), deque[tuple[int, int]]()

        def connected(_client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            if reason.is_failure:
                remedy = HOW_TO_LOG_IN if reason.value in (134, 135) else "check its log, and that it speaks MQTT 5"
                raise RemoteError(self.name, f"refused the connection ({reason})", remedy)
            try:
                client.subscribe([(topic, 1) for topic in self._topics])
            except ValueError:
                raise RemoteError(
                    self.name, "cannot have such a topic", "write one like plant/+/flow or plant/#"
                ) from None

        def subscribed(_client: Any, _data: Any, _number: int, reasons: list[Any], _properties: Any) -> None:
            for topic, reason in zip(self._topics, reasons):
                if reason.is_failure:
                    raise RemoteError(self.name, f"refused the topic {topic} ({reason})", "check its access rules")
            on_connected()

        def received(_client: Any, _data: Any, message: Any) -> None:
            try:
                match = live.catalogue.match
                readings = read_message(message.topic, message.payload, message.retain, lambda tag: match(tag)[0])
            except ValueError as error:
                readings, topic = [], printable(message.topic)[:100]
                live.note(
                    f"on {topic}", f"{self.name}: a message on {topic} was left out ({error}); check it and --topic."
                )
            live.inbox.put(Delivery(readings, partial(stored.append, (message.mid, message.qos))))

        client.on_connect, client.on_subscribe, client.on_message = connected, subscribed, received
        wishes: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.ReceiveMaximum, wishes.SessionExpiryInterval = MOST_IN_FLIGHT, SESSION_SECONDS * self._lasting
        port = self._url.port or PORTS[self._url.scheme]
        client.connect(self._url.hostname, port, KEEPALIVE_SECONDS, clean_start=False, properties=wishes)
        try:
            closing = False
            while not closing:
                closing = live.closing.is_set()
                while stored:
                    client.ack(*stored.popleft())
                if client.loop(0.02):
                    raise ConnectionError("the connection was lost")
        finally:
            client.disconnect()

    def _client(self, identity: str) -> Any:
        from paho.mqtt.client import Client, MQTTv5
        from paho.mqtt.enums import CallbackAPIVersion

        own, user, password, certificate = (
            os.environ.get(f"ONTODBN_MQTT_{each}") for each in ("CLIENT_ID", "USER", "PASSWORD", "CERTIFICATE")
        )
        # A session keeps its subscriptions, so other topics need another.
        own = own or "ontodbn" + sha256(repr([identity, sorted(self._topics)]).encode()).hexdigest()[:16]
        client = Client(
            CallbackAPIVersion.VERSION2,
            own,
            protocol=MQTTv5,
            transport="websockets" if self._url.scheme.startswith("ws") else "tcp",
            manual_ack=True,
        )
        client.ws_set_options(self._url.path or "/mqtt")
        if user:
            client.username_pw_set(user, password)
        if self._url.scheme in ("mqtts", "wss"):
            context = ssl.create_default_context()
            try:
                if certificate:
                    context.load_cert_chain(certificate, password="")
            except OSError:
                remedy = "name a PEM file with a certificate and its unencrypted key"
                raise RemoteError(self.name, "cannot be used with ONTODBN_MQTT_CERTIFICATE as it is", remedy) from None
            client.tls_set_context(context)
        return client
