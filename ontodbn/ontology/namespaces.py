"""The namespaces that the product speaks, and the names of things in them."""

from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

Resource = NamedNode | BlankNode
Value = Resource | Literal


class Namespace:
    """`ODB.Fault` is the node https://w3id.org/ontodbn#Fault."""

    def __init__(self, base: str) -> None:
        self.base = base

    def __getattr__(self, name: str) -> NamedNode:
        if name.startswith("_"):
            raise AttributeError(name)
        node = self.__dict__[name] = NamedNode(self.base + name)
        return node


ODB = Namespace("https://w3id.org/ontodbn#")
OWL = Namespace("http://www.w3.org/2002/07/owl#")
PROV = Namespace("http://www.w3.org/ns/prov#")
RDF = Namespace("http://www.w3.org/1999/02/22-rdf-syntax-ns#")
RDFS = Namespace("http://www.w3.org/2000/01/rdf-schema#")
SKOS = Namespace("http://www.w3.org/2004/02/skos/core#")
SOSA = Namespace("http://www.w3.org/ns/sosa/")
SWRL = Namespace("http://www.w3.org/2003/11/swrl#")
XSD = Namespace("http://www.w3.org/2001/XMLSchema#")

PREFIXES = {
    "odb": ODB.base,
    "owl": OWL.base,
    "prov": PROV.base,
    "rdf": RDF.base,
    "rdfs": RDFS.base,
    "skos": SKOS.base,
    "sosa": SOSA.base,
    "xsd": XSD.base,
}


def local_name(node: Value | Triple) -> str:
    """What follows an IRI's last #, / or :, with percent escapes undone. A literal's name is its text."""
    if isinstance(node, Literal):
        return node.value
    if isinstance(node, Triple):  # RDF 1.2 allows one as a value
        return str(node)
    return name_in(node.value)


def name_in(iri: str) -> str:
    return unquote(iri.rstrip("#/").rpartition("#")[2].rpartition("/")[2].rpartition(":")[2])
