"""What runs for as long as the server does. It knows nothing of HTTP."""

from ontodbn.service.arrivals import Reading
from ontodbn.service.service import Service

__all__ = ["Reading", "Service"]
