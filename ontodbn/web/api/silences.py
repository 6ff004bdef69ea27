"""/api/silences"""

from datetime import datetime

from pydantic import Field

from ontodbn.kb.silences import Kind, Silence
from ontodbn.web.api.endpoints import Given, Text, endpoint
from ontodbn.web.context import account, service


class Reasoned(Given):
    name: Text
    reason: Text


class Expiring(Reasoned):
    until: datetime = Field(examples=["2026-03-21T08:00:00Z"])


class TakingBack(Given):
    kind: Kind
    name: Text
    note: Text = ""
    mistaken: bool = False


@endpoint("GET", "/silences")
def list_silences() -> list[Silence]:
    """The symptoms that are acknowledged or shelved now, and the sensors that are marked as bad."""
    return service().kb.silences.find()


@endpoint("POST", "/silences/acknowledge", "technician")
def acknowledge_symptom(body: Expiring) -> Silence:
    """Show a symptom as seen. It is still evidence, and still opens cases."""
    return service().silencing.acknowledge(body.name, body.reason, body.until, account().name)


@endpoint("POST", "/silences/shelve", "technician")
def shelve_symptom(body: Expiring) -> Silence:
    """Keep a symptom from opening a case until the expiry."""
    return service().silencing.shelve(body.name, body.reason, body.until, account().name)


@endpoint("POST", "/silences/mark-bad", "technician")
def mark_sensor_bad(body: Reasoned) -> Silence:
    """Make a measurement, by its name or tag, unknown to every detector, and diagnose its part again."""
    return service().silencing.mark_bad(body.name, body.reason, account().name)


@endpoint("POST", "/silences/take-back", "technician")
def take_silence_back(body: TakingBack) -> list[Silence]:
    """End one, and list those that remain. With `mistaken`, a sensor's readings count as if it had never been bad."""
    service().silencing.take_back(by=account().name, **body.model_dump())
    return service().kb.silences.find()
