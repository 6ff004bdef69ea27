"""Readings from an OPC UA server, by subscription to the variables that the model reads."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from ontodbn.errors import RemoteError, import_extra
from ontodbn.service.arrivals import Catalogue, Reading
from ontodbn.service.live.sources import Delivery, address
from ontodbn.signals.measurements import Measurement
from ontodbn.wording import listing

if TYPE_CHECKING:
    from ontodbn.service.live.feeding import Live

HOW_TO_LOG_IN = "set ONTODBN_OPCUA_USER, ONTODBN_OPCUA_PASSWORD and ONTODBN_OPCUA_SECURITY in the environment"
PUBLISH_MILLISECONDS, QUEUED_ON_SERVER = 200, 1000
AT_ONCE, MOST_BROWSED = 100, 200_000  # nodes
CONFIRM_SECONDS = 30  # well before a tag counts as silent
UNDER_WAY = timedelta(seconds=1)  # how long a change may take from its device to the server


class OpcUa:
    def __init__(self, url: str) -> None:
        self.name = address(url, ["opc.tcp"], "opc.tcp://localhost:4840", HOW_TO_LOG_IN).geturl()
        import_extra("asyncua", "opcua")

    def listen(self, live: "Live", on_connected: Callable[[], None]) -> None:
        from asyncua import ua

        logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it logs tracebacks for what is reported here
        try:
            asyncio.run(self._listen(live, on_connected))
        except ua.UaError as error:
            raise RemoteError(self.name, f"refused ({error})", f"check its log, or {HOW_TO_LOG_IN}") from None

    async def _listen(self, live: "Live", on_connected: Callable[[], None]) -> None:
        from asyncua import Client

        client, catalogue = Client(self.name, timeout=30), live.catalogue
        if user := os.environ.get("ONTODBN_OPCUA_USER"):
            client.set_user(user)
            client.set_password(os.environ.get("ONTODBN_OPCUA_PASSWORD", ""))
        try:
            await client.set_security_string(os.environ.get("ONTODBN_OPCUA_SECURITY", ""))
        except (FileNotFoundError, PermissionError, AttributeError, ValueError):
            remedy = "check its files, and write it like Basic256Sha256,SignAndEncrypt,client.der,key.pem,server.der"
            raise RemoteError(self.name, "cannot be used with ONTODBN_OPCUA_SECURITY as it is", remedy) from None
        async with client:
            found = await self._find(client, live)
            units = {node: await _unit(node) for node in found}
            handler, nodes = _Handler(live, found, units), list(found)
            subscription = await client.create_subscription(PUBLISH_MILLISECONDS, handler)
            for start in range(0, len(nodes), AT_ONCE):
                some = nodes[start : start + AT_ONCE]
                for node, answer in zip(
                    some, await subscription.subscribe_data_change(some, queuesize=QUEUED_ON_SERVER)
                ):
                    if not isinstance(answer, int):
                        key = found[node].key
                        live.note(key, f"{self.name} refused {key} ({answer.name}); check its odb:tag.")
            on_connected()
            while not live.closing.is_set() and live.catalogue is catalogue:  # another model may read other tags
                await handler.confirm(client)
                await asyncio.sleep(PUBLISH_MILLISECONDS / 1000)

    async def _find(self, client: Any, live: "Live") -> dict[Any, Measurement]:
        """The node of each measurement: that which its tag gives, or else the only one with its name."""
        from asyncua import ua

        catalogue, nodes = live.catalogue, defaultdict[str, set[Any]](set)
        for key, each in catalogue.by_key.items():
            for tag in (tag for tag in each.headings if tag.startswith("ns=")):
                nodes[key].add(ua.NodeId.from_string(tag))
        if len(nodes) < len(catalogue.by_key):
            nodes = await _browse(client, catalogue) | nodes
        if twice := [key for key, own in nodes.items() if len(own) > 1]:
            remedy = 'give each an odb:tag such as "ns=2;i=7"'
            live.note(self.name, f"{self.name} has several variables for {listing(twice)}, so none is read; {remedy}.")
        if len(twice) == len(nodes):
            remedy = 'give its features an odb:tag with a variable\'s name, or such as "ns=2;i=7"'
            raise RemoteError(self.name, "has no variable that the model reads", remedy)
        if missing := [key for key in catalogue.by_key if key not in nodes]:
            live.note(f"{self.name} lacks", f"{self.name} has no variable for {listing(missing)}.", trouble=False)
        return {client.get_node(*own): catalogue.by_key[key] for key, own in nodes.items() if len(own) == 1}


async def _browse(client: Any, catalogue: Catalogue) -> defaultdict[str, set[Any]]:
    from asyncua import ua

    found, seen = defaultdict[str, set[Any]](set), {client.nodes.server.nodeid}
    waiting = [(client.nodes.objects, "")]
    while waiting and len(seen) < MOST_BROWSED:
        some, waiting = waiting[:AT_ONCE], waiting[AT_ONCE:]
        answers = await asyncio.gather(*(node.get_children_descriptions() for node, _ in some))
        for (_, parent), children in zip(some, answers):
            for child in children:
                node, name = client.get_node(child.NodeId), child.BrowseName.Name or ""
                if child.NodeClass == ua.NodeClass.Variable:
                    names = child.NodeId.Identifier, f"{parent}.{name}", name
                    keys = (catalogue.match(each)[0] for each in names if isinstance(each, str))
                    if key := next(filter(None, keys), None):
                        found[key].add(node.nodeid)
                elif child.NodeClass == ua.NodeClass.Object and node.nodeid not in seen:
                    seen.add(node.nodeid)
                    waiting.append((node, name))
    return found


async def _unit(node: Any) -> str | None:
    from asyncua import ua

    try:
        return str((await (await node.get_child("0:EngineeringUnits")).read_value()).DisplayName.Text or "")
    except (ua.UaStatusCodeError, AttributeError):
        return None


class _Handler:
    def __init__(self, live: "Live", found: dict[Any, Measurement], units: dict[Any, str | None]) -> None:
        self._live, self._found, self._units = live, found, units
        self._last: dict[Any, tuple[Any, float]] = {}  # each node's last change, and when to confirm it
        self._ended = ""

    def datachange_notification(self, node: Any, _value: Any, data: Any) -> None:
        """While the inbox is full this holds up the connection, and the server queues what follows."""
        value = data.monitored_item.Value
        self._deliver(node, value, value.SourceTimestamp or value.ServerTimestamp or datetime.now(UTC))

    def status_change_notification(self, status: Any) -> None:
        self._ended = status.Status.name

    async def confirm(self, client: Any) -> None:
        """A server reports only changes, so ask whether steady values still hold, or they would count as stale."""
        now = await client.get_node("i=2258").read_value() - UNDER_WAY  # its clock, which also tests the connection
        if self._ended:
            raise ConnectionError(f"the subscription ended with {self._ended}")
        if due := [node for node, (_, when) in self._last.items() if when < time.monotonic()][: 10 * AT_ONCE]:
            for node, value in zip(due, await client.read_attributes(due)):
                last, when = self._last[node]
                same = (value.Value, value.StatusCode) == (last.Value, last.StatusCode)
                if same and when < time.monotonic() and (last.SourceTimestamp is None or last.SourceTimestamp < now):
                    self._deliver(node, last, now)

    def _deliver(self, node: Any, value: Any, moment: datetime) -> None:
        measurement, number = self._found[node], value.Value.Value if value.Value else None
        patience = measurement.stale_after.length / 1e9 if measurement.stale_after else 0
        self._last[node] = value, time.monotonic() + min(patience / 3 or CONFIRM_SECONDS, CONFIRM_SECONDS)
        quality = None if value.StatusCode is None or value.StatusCode.is_good() else value.StatusCode.name
        number = number if isinstance(number, int | float | None) else str(number)
        self._live.inbox.put(Delivery([Reading(measurement.key, moment, number, self._units[node], quality)]))
