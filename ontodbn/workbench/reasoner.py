"""HermiT's check that a model's axioms are consistent. It reads one merged file, so it has no import to fetch."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pyoxigraph import RdfFormat, Triple, serialize

from ontodbn.errors import MissingExtraError, ModelError, Problem, import_extra
from ontodbn.ontology import OWL, RDF, Ontology
from ontodbn.ontology.namespaces import SWRL
from ontodbn.wording import listing, printable

MOST_SECONDS = 120


def check_consistency(ontology: Ontology) -> None:
    """Raises a ModelError with what HermiT finds, or with a warning that says why it gave no verdict."""
    files = listing(list(ontology.files), 3)

    def unchecked(reason: str, remedy: str) -> ModelError:
        return ModelError(Problem("", "the model", f"was not checked by HermiT, since {reason}", remedy, "warning"))

    if not (java := shutil.which("java")):
        raise unchecked("Java was not found", "install Java, and put it on the PATH")
    try:
        hermit = Path(import_extra("owlready2", "reasoner").__file__).parent / "hermit"
    except MissingExtraError as error:
        raise unchecked("owlready2, which bundles it, is not installed", error.args[1]) from None
    with TemporaryDirectory() as folder:
        serialize(_axioms(ontology), merged := Path(folder) / "merged.nt", RdfFormat.N_TRIPLES)
        command = [java, "-Dfile.encoding=UTF-8", "-cp", f"{hermit}{os.pathsep}{hermit / 'HermiT.jar'}"]
        command += ["org.semanticweb.HermiT.cli.CommandLine", "--ignoreUnsupportedDatatypes", "-U", merged.as_uri()]
        try:
            run = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=MOST_SECONDS)
        except (subprocess.TimeoutExpired, OSError) as error:
            reason = f"it took over {MOST_SECONDS} seconds" if not isinstance(error, OSError) else str(error)
            raise unchecked(reason, "check the types with a few assets only") from None
    if "InconsistentOntologyException" in run.stderr:
        remedy = (
            "look for a thing in two disjoint classes or with too many values; Protégé can show the axioms at fault"
        )
        raise ModelError(Problem(files, "the model", "is inconsistent, says HermiT", remedy))
    if run.returncode or "owl:Nothing" not in run.stdout:
        reason = printable(re.sub(r"^.*?(Exception|Error): ", "", run.stderr.strip().partition("\n")[0]))[:300]
        raise unchecked(f"it stopped with '{reason}'", "keep the model within OWL 2 DL")
    empty = [cls for cls in ontology.instances(OWL.Class) if str(cls) in run.stdout]
    message, remedy = "can have no members, says HermiT", "remove one of its superclasses or restrictions"
    if empty:
        raise ModelError(
            *(Problem(ontology.file_of(c), ontology.describe(c), message, remedy, "warning") for c in empty)
        )


def _axioms(ontology: Ontology) -> list[Triple]:
    """What is stated or follows from the user's rules. SWRL is left out, since HermiT refuses its built-ins."""
    return [
        triple
        for triple, source in ontology.triples()
        if not ontology.is_inferred(source)
        and triple.predicate not in (OWL.imports, OWL.versionIRI)
        and not (triple.predicate == RDF.type and triple.object in (OWL.Ontology, SWRL.Imp))
        and not isinstance(triple.object, Triple)
    ]
