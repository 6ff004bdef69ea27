"""Bayesian networks in other tools' formats, read into statements and written from models."""

from ontodbn.formats.document import Document, Node, describe, left_out
from ontodbn.formats.needs import Needs
from ontodbn.formats.objects import from_pgmpy, to_pgmpy
from ontodbn.formats.processes import process_turtle
from ontodbn.formats.reading import SUFFIXES, split_name
from ontodbn.formats.roles import Roles, assign
from ontodbn.formats.sources import Gathered, as_statements, gather
from ontodbn.formats.writing import write_network

__all__ = [
    "SUFFIXES",
    "Document",
    "Gathered",
    "Needs",
    "Node",
    "Roles",
    "as_statements",
    "assign",
    "describe",
    "from_pgmpy",
    "gather",
    "left_out",
    "process_turtle",
    "split_name",
    "to_pgmpy",
    "write_network",
]
