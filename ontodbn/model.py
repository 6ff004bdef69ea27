"""The public face of a model: load it, check it, diagnose with it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ontodbn import formats
from ontodbn.bayes import Findings, Network
from ontodbn.compiler import Compiled, Element, compile_ontology
from ontodbn.diagnosis import Assessment, Diagnosis, Method
from ontodbn.diagnosis.advice.sensitivity import Sensitivity
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.inference import MethodName
from ontodbn.diagnosis.monitoring import Change, Monitor
from ontodbn.errors import ModelError, Problem, QueryError
from ontodbn.fleet import Replay
from ontodbn.formats.sources import File, Sources
from ontodbn.formats.writing import write_file
from ontodbn.notebook import Rows, html
from ontodbn.ontology import local_name
from ontodbn.signals.process.network import Network as ProcessNetwork
from ontodbn.signals.process.process import Process
from ontodbn.wording import counted, listing
from ontodbn.workbench.diagram import draw
from ontodbn.workbench.diff import Difference, compare
from ontodbn.workbench.evaluation import Evaluation, evaluate
from ontodbn.workbench.review import Review, review

if TYPE_CHECKING:
    from ontodbn.signals.process.switching import SwitchProcess
    from ontodbn.signals.reader import Source

Progress = Callable[[float], None]  # told the share of the readings that is done


class Model:
    """A compiled model. It never changes, and threads may share it."""

    def __init__(self, source: Compiled | formats.Document, files: Sequence[Path] = ()) -> None:
        self._source, self._files = source, [file.absolute() for file in files]
        self.network: Network = source.network

    def __repr__(self) -> str:
        return f"<Model {self.version} of {len(self.network.variables)} variables>"

    @cached_property
    def compiled(self) -> Compiled:
        """The model with its statements. A network file gets them only when something other than inference asks."""
        if isinstance(self._source, Compiled):
            return self._source
        compiled = compile_ontology(formats.Gathered(networks=[self._source]).statements())
        elements = {element.name: element for element in compiled.elements}
        ordered = [elements[variable.name].in_order_of(variable.parents) for variable in self.network.variables]
        return replace(compiled, network=self.network, elements=ordered)

    @property
    def version(self) -> str:
        """A hash of the model's files."""
        return self.compiled.version

    def process(self, name: str | None = None) -> "Process | SwitchProcess":
        """The model's learned process, to flag and trace with. `name` chooses among several."""
        from ontodbn.signals.process.switching import SwitchProcess

        found = {local_name(node): network for node, network in self.compiled.processes.items()}
        if not found:
            raise QueryError("The model has no process; add the file that `ontodbn learn process` writes.")
        if (name := name or next(iter(found)) * (len(found) == 1)) not in found:
            raise QueryError(f"The model's processes are {listing(list(found))}; name one of them.")
        return Process(network) if isinstance(network := found[name], ProcessNetwork) else SwitchProcess(network)

    def __getitem__(self, name: str) -> Element:
        """A variable's term, asset and causes, with the statements that they came from."""
        return self.compiled.elements[self.network.space.node(name)]

    def save(self, path: File, overwrite: bool = False) -> list[str]:
        """Write the network as .ttl, .bif or .xdsl. Returns remarks on what had to be changed or left out."""
        imported = self._source.ontology.files if isinstance(self._source, Compiled) else ()
        if not self.network.variables:
            if Path(path).suffix.lower() != ".ttl":
                raise QueryError(f"{path}: only Turtle can hold a process; end the name in .ttl.")
            names = [file.name for file in self._files]
            texts = [formats.process_turtle(each, node.value, names) for node, each in self.compiled.processes.items()]
            write_file(Path(path), "\n".join(texts).encode(), self._files, overwrite)
            return []
        remarks = formats.write_network(self._document, Path(path), [*self._files, *map(Path, imported)], overwrite)
        if isinstance(self._source, Compiled) and (others := formats.left_out(self._source)):
            remarks.append(f"No part of the network, and so left out: {listing(others)}.")
        return remarks

    def diff(self, newer: "Model") -> Difference:
        """What `newer` means that this model does not, and the stored expectations whose outcome that changes."""
        return compare(self.compiled, newer.compiled)

    def diagram(self, asset: str | None = None, around: str | None = None) -> str:
        """The causal diagram as SVG: of the whole model, of one asset, or of what lies around one variable."""
        return draw(self.compiled, asset, around)

    def to_pgmpy(self) -> Any:
        """The network as a pgmpy DiscreteBayesianNetwork. A wide gate becomes a chain of added variables."""
        return formats.to_pgmpy(self._document)

    @cached_property
    def _needs(self) -> formats.Needs:
        return formats.Needs(self.compiled)

    @property
    def _document(self) -> formats.Document:
        if not isinstance(self._source, Compiled):
            return self._source
        names = [formats.split_name(file)[0] if len(self._files) == 1 else file.parent.name for file in self._files]
        return formats.describe(self._source, next(iter(names), "model"))

    def diagnose(
        self,
        findings: Findings | None = None,
        readings: "Source | Sequence[Source] | None" = None,
        asset: str | None = None,
        top: int = 5,
        method: Method | MethodName = "auto",
        on_progress: Progress | None = None,
    ) -> Diagnosis:
        """Diagnose from findings and from the latest of some readings: files, a DataFrame or a dict of columns.

        With `asset`, the suspects are those upstream of its own abnormal findings, but all findings count.
        """
        return self._diagnoser.latest(self._request(findings, asset, top, method, on_progress), readings)

    def diagnose_nearby(
        self, findings: Findings, asset: str | None = None, top: int = 5, method: Method | MethodName = "auto"
    ) -> Diagnosis:
        """Like `diagnose`, in a time that does not grow with the plant: parts with no finding are left out.

        Hypotheses and advice are the same, but `faults` and `findings` list only those of the parts that are kept.
        """
        request, model = self._request(findings, asset, top, method, None), self.compiled
        return Diagnoser(model.around([*request.findings, *model.abnormal_standing])).latest(request)

    def diagnose_rows(
        self,
        readings: "Source | Sequence[Source]",
        findings: Findings | None = None,
        asset: str | None = None,
        top: int = 5,
        method: Method | MethodName = "auto",
        on_progress: Progress | None = None,
    ) -> Iterator[Diagnosis]:
        """One diagnosis for each row of readings, in time order. A window sees only the rows up to its own."""
        return self._diagnoser.each_row(self._request(findings, asset, top, method, on_progress), readings)

    def monitor(
        self,
        findings: Findings | None = None,
        asset: str | None = None,
        top: int = 5,
        method: Method | MethodName = "auto",
        on_progress: Progress | None = None,
    ) -> Monitor:
        """A monitor, which takes readings as they come and reports each change of diagnosis."""
        return Monitor(self._diagnoser, self._request(findings, asset, top, method, on_progress))

    def replay(
        self,
        readings: "Source | Sequence[Source]",
        findings: Findings | None = None,
        asset: str | None = None,
        top: int = 5,
        method: Method | MethodName = "auto",
        on_progress: Progress | None = None,
        *,
        view: Callable[[Change], Any] = Change.to_dict,
        workers: int | None = None,
        cluster: Any = None,
    ) -> Replay:
        """A monitor's changes in a history, each as `view` gives it. A long one is spread over all local cores.

        `workers` sets the number of processes instead. `cluster` is a Dask scheduler's address, a cluster or a client.
        """
        request = self._request(findings, asset, top, method, on_progress)
        return Replay(self._diagnoser, request, readings, view, workers, cluster)

    def _request(
        self,
        findings: Findings | None,
        asset: str | None,
        top: int,
        method: Method | MethodName,
        on_progress: Progress | None,
    ) -> Request:
        self._needs.check(findings)
        return Request({} if findings is None else findings, asset, top, method, on_progress)

    def assess(self, findings: Findings | None = None) -> Assessment:
        """Every variable's distribution and band, and how far the findings moved it. The model needs no faults."""
        return Assessment(self.compiled, {} if findings is None else findings)

    def sensitivity(
        self,
        target: str | None = None,
        findings: Findings | None = None,
        readings: "Source | Sequence[Source] | None" = None,
    ) -> Sensitivity:
        """How one posterior depends on the model's numbers. With a `target`, the model needs no faults."""
        if target is None:
            self._needs.check(findings)
        request = Request({} if findings is None else findings, None, 1, "auto", None)
        return self._diagnoser.latest(request, readings).sensitivity(target)

    def evaluate(
        self,
        cases: "Source | Sequence[Source] | None" = None,
        truth: str | None = None,
        sensors: str | Sequence[str] | None = None,
        count: int | None = None,
        seed: int = 0,
        next_sensor: bool = True,
        on_progress: Progress | None = None,
    ) -> Evaluation:
        """Hit rates, confusions, calibration and false alarms, and which one more sensor would help most.

        `cases` holds findings or readings with the true faults. Without it, `count` simulated cases observe `sensors`.
        """
        return evaluate(self.compiled, cases, truth, sensors, count, seed, next_sensor, on_progress)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        return Diagnoser(self.compiled)

    def _repr_html_(self) -> str:
        names = defaultdict[str, list[str]](list)
        for element in self.compiled.elements:
            names[element.term.kind].append(element.name)
        names["process"] = list(map(local_name, self.compiled.processes))
        rows = ((kind, f"{len(own):,}", listing(own)) for kind, own in names.items() if own)
        headline = f"Model {self.version} of {counted(len(self.network.variables), 'variable')}"
        return html(headline, Rows(["Kind", "Count", "Names"], rows))


def load(*sources: Sources, language: str | None = None, **roles: Unpack[formats.Roles]) -> Model:
    """Compile the model in these ontologies, network files and folders. A ModelError lists everything that stops it.

    An ontology may also be an rdflib graph or an owlready2 ontology, or an endpoint named as "sparql+URL#GRAPH".
    Labels are in `language`, such as "zh", where the model has them, and by default in that of the user's locale.
    `faults`, `symptoms`, `conditions` and `normal` give roles and normal states to the variables of network files.
    """
    found = formats.gather(sources, roles)
    if len(found.networks) == 1 and not found.ontologies:
        return Model(found.networks[0], found.files)
    return Model(compile_ontology(found.statements(language)), found.files)


def from_pgmpy(network: Any, **roles: Unpack[formats.Roles]) -> Model:
    """The model of a pgmpy DiscreteBayesianNetwork. Names and states become text, and roles are given as to `load`."""
    return Model(formats.assign([formats.from_pgmpy(network)], roles)[0])


def to_pgmpy(model: Model | Network) -> Any:
    """A model or network as a pgmpy DiscreteBayesianNetwork."""
    if isinstance(model, Network):
        return formats.to_pgmpy(formats.Document("", "network", list(map(formats.Node, model.variables))))
    return model.to_pgmpy()


def check(*sources: Sources, reasoner: bool = False, **roles: Unpack[formats.Roles]) -> list[Problem]:
    """Every error and warning about a model, errors first. `reasoner` adds HermiT's check of consistency."""
    return examine(*sources, reasoner=reasoner, **roles).problems


def examine(
    *sources: Sources, reasoner: bool = False, language: str | None = None, **roles: Unpack[formats.Roles]
) -> Review:
    """A model's problems, with its contents, its cost and the outcomes of its expectations if it compiles."""
    try:
        return review(formats.gather(sources, roles).statements(language), reasoner)
    except ModelError as error:
        return Review(list(error.problems))
