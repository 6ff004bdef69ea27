"""Read a process's tables into the plain numbers that it runs on, and the rules that the ontology gives for links."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from pyoxigraph import Literal, NamedNode

from ontodbn.errors import suggest
from ontodbn.ontology import ODB, Ontology, Resource, local_name
from ontodbn.ontology.graph import Statement
from ontodbn.signals.process.detection import CHARTS
from ontodbn.signals.process.network import Link, Network, Tag
from ontodbn.signals.process.switches import Limit, Switches

TAGS = ("tag", "mean", "spread", "noise", "constant", "hold", "wander")
LINKS = ("cause", "effect", "lag", "coefficient", "oriented", "stated")
SWITCH_TAGS = ("tag", "state", "low", "high")
SWITCH_LINKS = ("cause", "effect", "oriented")
STAYS = ("rule", "tag", "state", "longest", "parent", "parent state")
LINK_RULES = (ODB.RequiredLink, ODB.ForbiddenLink, ODB.OrientedLink)
LONGEST_LAG = 50
_TINY = 1e-300


def has_processes(ontology: Ontology) -> bool:
    return bool(ontology.instances(ODB.GaussianProcess) or ontology.instances(ODB.SwitchingProcess))


def read_processes(ontology: Ontology) -> dict[Resource, Network | Switches]:
    gaussian = {node: _network(ontology, node) for node in ontology.instances(ODB.GaussianProcess)}
    return gaussian | {node: _switches(ontology, node) for node in ontology.instances(ODB.SwitchingProcess)}


def read_link_rules(ontology: Ontology, kind: NamedNode) -> frozenset[tuple[str, str]]:
    """The causes and effects that the rules of one class name."""

    def tags(rule: Resource, end: NamedNode) -> list[str]:
        ends = ontology.objects(rule, end) or [ontology.required(rule, end).object]
        return [each.value if isinstance(each, Literal) else ontology.required(each, ODB.tag).text for each in ends]

    rules = ontology.instances(kind)
    return frozenset((a, b) for rule in rules for a in tags(rule, ODB.fromTag) for b in tags(rule, ODB.toTag))


def _rows(table: Statement | None, header: Sequence[str]) -> list[list[str]]:
    found, *rows = table.rows() if table else [list(header)]
    if table and [cell.casefold() for cell in found] != list(header):
        message = f"has its {local_name(table.predicate)} headed '{', '.join(found)}'"
        raise table.error(message, f"head it '{', '.join(header)}'")
    return rows


def _yes(table: Statement, cell: str) -> bool:
    if cell.casefold() not in ("yes", "no"):
        raise table.error(f"has '{cell}' in its {local_name(table.predicate)}", "write yes or no there")
    return cell.casefold() == "yes"


def _known(table: Statement, tag: str, tags: Collection[str]) -> str:
    if tag not in tags:
        raise table.error(f"has the unknown tag {tag} in its {local_name(table.predicate)}", suggest(tag, tags))
    return tag


def _network(ontology: Ontology, node: Resource) -> Network:
    table, tags = ontology.required(node, ODB.hasTagTable), dict[str, Tag]()
    for name, mean, spread, noise, constant, hold, wander in _rows(table, TAGS):
        if name in tags:
            raise table.error(f"lists the tag {name} twice", "keep one row")
        sizes = [
            table.number(f"for {name} the {word}", _TINY, text=cell) for word, cell in zip(TAGS[2:], (spread, noise))
        ]
        tags[name] = Tag(
            name,
            table.number(f"for {name} the mean", text=mean),
            sizes[0],
            sizes[1],
            _yes(table, constant),
            int(table.number(f"for {name} the hold", 0, text=hold)),
            table.number(f"for {name} the wander", _TINY, text=wander),
        )
    if not tags:
        raise table.error("has no tags", "add a row for each")
    links, order = [], TopologicalSorter[str]()
    table = ontology.statement(node, ODB.hasLinkTable) or table
    for cause, effect, lag, gain, oriented, stated in _rows(ontology.statement(node, ODB.hasLinkTable), LINKS):
        where = f"for {_known(table, cause, tags)} -> {_known(table, effect, tags)} the"
        rows = int(table.number(f"{where} lag", 0, LONGEST_LAG, lag))
        coefficient = table.number(f"{where} coefficient", text=gain)
        links.append(Link(cause, effect, rows, coefficient, _yes(table, oriented), _yes(table, stated)))
        order.add(effect, *[cause] * (not rows))
    try:
        order.prepare()
    except CycleError as error:
        raise table.error(f"has a loop with no lag, {' -> '.join(error.args[1])}", "give one link a lag") from None
    charts, rate, step, count = (
        ontology.statement(node, key)
        for key in (ODB.hasChartLimits, ODB.falseAlarmRate, ODB.rowInterval, ODB.fittedRows)
    )
    limits = [charts.number("the limit", text=cell) for row in charts.rows() for cell in row] if charts else []
    if charts and len(limits) != CHARTS:
        raise charts.error(f"has {len(limits)} chart limits", f"give {CHARTS}, or learn the process again")
    return Network(
        tuple(tags.values()),
        tuple(links),
        tuple(limits),
        rate.number("the false-alarm rate", 1e-12, 0.5) if rate else Network.false_alarm_rate,
        step.number("the row interval", 0) if step else None,
        count.whole("the number of rows", 0) if count else 0,
    )


def _switches(ontology: Ontology, node: Resource) -> Switches:
    table, states, ranges, free = ontology.required(node, ODB.hasTagTable), dict[str, tuple[str, ...]](), {}, []
    for tag, state, *ends in _rows(table, SWITCH_TAGS):
        if state:
            states[tag] = (*states.get(tag, ()), state)
        elif any(ends):
            low = table.number(f"for {tag} the low end", text=ends[0])
            ranges[tag] = low, table.number(f"for {tag} the high end", low, text=ends[1])
        else:
            free.append(tag)
    if not (states or ranges or free):
        raise table.error("has no tags", "add a row for each")
    links = _rows(linked := ontology.statement(node, ODB.hasLinkTable), SWITCH_LINKS)
    undirected = tuple((cause, effect) for cause, effect, oriented in links if linked and not _yes(linked, oriented))
    limits: dict[tuple[str, str, str], Limit] = {}
    table = ontology.statement(node, ODB.hasStayTable) or table
    for rule, tag, state, longest, parent, given in _rows(ontology.statement(node, ODB.hasStayTable), STAYS):
        first = Limit(_known(table, tag, states), state, (), table.number(f"for {tag} the stay", 0, 9e9, longest))
        limit = limits.get((rule, tag, state), first)
        limits[rule, tag, state] = limit._replace(given=(*limit.given, (_known(table, parent, states), given)))
    timed, complete = (
        bool(said := ontology.statement(node, key)) and said is not None and said.text in ("true", "1")
        for key in (ODB.countsSeconds, ODB.hasAllLinks)
    )
    pairs = tuple((cause, effect) for cause, effect, _ in links)
    return Switches(states, ranges, tuple(free), pairs, undirected, tuple(limits.values()), timed, complete)
