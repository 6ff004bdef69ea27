"""Spreadsheets as models: FMEA sheets, asset registers and expert panels, written as Turtle. Also work orders."""

from ontodbn.importing.draft import Imported
from ontodbn.importing.failures import fmea
from ontodbn.importing.orders import work_orders
from ontodbn.importing.panels import panel
from ontodbn.importing.registers import assets

__all__ = ["Imported", "assets", "fmea", "panel", "work_orders"]
