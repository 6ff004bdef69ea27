"""Live readings from brokers and servers, and announcements of the cases that they lead to."""

from ontodbn.service.live.feeding import Live
from ontodbn.service.live.mqtt import Mqtt
from ontodbn.service.live.opcua import OpcUa
from ontodbn.service.live.webhook import Webhook

__all__ = ["Live", "Mqtt", "OpcUa", "Webhook"]
