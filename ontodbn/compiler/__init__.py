"""The translator from an ontology to a Bayesian network."""

from ontodbn.compiler.elements import Cause, Element
from ontodbn.compiler.translator import Compiled, compile_ontology, translate

__all__ = ["Cause", "Compiled", "Element", "compile_ontology", "translate"]
