"""Replay a fleet's history on several processes, with the result of one."""

from ontodbn.fleet.replay import Replay

__all__ = ["Replay"]
