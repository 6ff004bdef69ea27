"""Blank nodes in N-Triples as IRIs, and back. A store or tool may rename a blank node, but never an IRI."""

import re

_PREFIX = b"urn:ontodbn:blank:"


def name_blanks(triples: bytes, graph: str) -> bytes:
    if b"_:" not in triples:
        return triples
    named = b"<" + _PREFIX + graph.rpartition(":")[2].encode() + rb":\1>"
    return re.sub(rb'(?m) _:([^\s"]+) \.$', b" " + named + b" .", re.sub(rb"(?m)^_:(\S+)", named, triples))


def unname_blanks(triples: bytes) -> bytes:
    if _PREFIX not in triples:
        return triples
    named = b"<" + _PREFIX + rb"[\w-]+:([\w.-]+)>"
    return re.sub(b"(?m) " + named + rb" \.$", rb" _:\1 .", re.sub(b"(?m)^" + named, rb"_:\1", triples))
