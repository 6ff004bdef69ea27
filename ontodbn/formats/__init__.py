"""Bayesian networks in other tools' formats, read into statements and written from models."""

from ontodbn.formats.document import Document, Node, describe, left_out
from ontodbn.formats.needs import Needs
from ontodbn.formats.objects import from_pgmpy, to_pgmpy
from ontodbn.formats.processes import process_turtle
from ontodbn.formats.reading import SUFFIXES, as_statements, gaussian_turtle, is_network, read_network, split_name
from ontodbn.formats.roles import Roles, assign
from ontodbn.formats.statements import as_turtle
from ontodbn.formats.writing import write_network

__all__ = [
    "SUFFIXES",
    "Document",
    "Needs",
    "Node",
    "Roles",
    "as_statements",
    "as_turtle",
    "assign",
    "describe",
    "from_pgmpy",
    "gaussian_turtle",
    "is_network",
    "left_out",
    "process_turtle",
    "read_network",
    "split_name",
    "to_pgmpy",
    "write_network",
]
