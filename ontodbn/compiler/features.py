"""Features as they are written, and their copy on each asset."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, cast
from urllib.parse import quote

from pyoxigraph import NamedNode

from ontodbn.compiler.assets import Asset, Plant
from ontodbn.compiler.statistics import STATISTICS, Settings, read_limits, read_span
from ontodbn.compiler.vibration import VIBRATIONS, read_vibration, read_waveform
from ontodbn.errors import suggest
from ontodbn.ontology import ODB, SOSA, Resource, Statement, Value, local_name
from ontodbn.signals.features import Feature, Latest
from ontodbn.signals.formulas import ALLOWED, Formula, parse_formula
from ontodbn.signals.measurements import NEVER, Measurement
from ontodbn.signals.waveforms import Waveform
from ontodbn.signals.windows import Steps
from ontodbn.wording import listing

DEEPEST = 30  # features derived from features


class Features:
    def __init__(self, plant: Plant) -> None:
        self._plant, self._ontology = plant, plant.ontology
        self._stated, self._all_stated = cache(plant.ontology.statement), cache(plant.ontology.statements)
        self._common, self._formula = cache(self._read_common), cache(self._read_formula)
        self._statistic, self._quality = cache(self._read_statistic), cache(self._read_quality)
        self.tagged = cache(self._tagged)
        self._targets = cache(lambda feature: set(plant.targets(feature)))
        self._tags: dict[tuple[Value, Asset], list[Statement]] = defaultdict(list)
        self._sensors: dict[tuple[Value, Asset], list[str]] = defaultdict(list)
        self._headings: dict[str, str] = {}
        self._built: dict[tuple[NamedNode, Asset], Feature] = {}

    def read_sensor(self, sensor: Resource) -> None:
        feature = self._feature(self._ontology.required(sensor, SOSA.observes))
        if self._is_derived(feature):
            raise self._ontology.error(
                sensor, f"observes {local_name(feature)}, which is derived", "name a measured feature"
            )
        host = self._ontology.required(sensor, SOSA.isHostedBy)
        if host.object not in self._targets(feature):
            raise host.error(f"sits on {host.text}, which has no {local_name(feature)}", "name the asset that has it")
        assert isinstance(host.object, Resource)
        self._tags[feature, host.object] += self._ontology.statements(sensor, ODB.tag)
        self._sensors[feature, host.object].append(sensor.value)

    def _is_derived(self, node: NamedNode) -> bool:
        return bool(self._stated(node, ODB.derivedFrom) or self._stated(node, ODB.formula))

    def _feature(self, statement: Statement) -> NamedNode:
        if not isinstance(statement.object, NamedNode) or not self._ontology.is_a(statement.object, ODB.Feature):
            raise statement.error(
                f"reads {statement.text}, which is not an odb:Feature", "declare it, or correct its name"
            )
        return statement.object

    def read_input(self, statement: Statement, asset: Asset, path: tuple[NamedNode, ...] = ()) -> Feature:
        """The feature that a statement names, on the nearest asset that has it."""
        return self._near(statement, self._feature(statement), asset, path)

    def read_conditions(self, node: Resource, asset: Asset, path: tuple[NamedNode, ...] = ()) -> tuple[Feature, ...]:
        return tuple(self.read_input(each, asset, path) for each in self._all_stated(node, ODB.validWhen))

    def _near(self, statement: Statement, node: NamedNode, asset: Asset, path: tuple[NamedNode, ...]) -> Feature:
        if node in path or len(path) > DEEPEST:
            chain = " -> ".join(map(local_name, (*path, node)))
            raise statement.error(
                f"depends on itself, or on more than {DEEPEST} others in a row: {chain}", "break the chain"
            )
        if not self._is_derived(node) or self._all_stated(node, ODB.appliesTo):
            if len(hosts := self._plant.nearest(asset, node)) != 1:
                message = f"finds {len(hosts)} assets with {local_name(node)} near {self._plant.name(asset) or 'it'}"
                raise statement.error(message, "let the feature apply to exactly one asset there")
            asset = hosts[0]
        if (node, asset) not in self._built:
            self._built[node, asset] = self._build(node, asset, (*path, node))
        return self._built[node, asset]

    def _build(self, node: NamedNode, asset: Asset, path: tuple[NamedNode, ...]) -> Feature:
        common, derived, formula = (
            self._common(node),
            self._stated(node, ODB.derivedFrom),
            self._stated(node, ODB.formula),
        )
        if formula:
            compute, named = self._formula(formula)
            return Formula(
                **common, compute=compute, sources=tuple(self._near(formula, each, asset, path) for each in named)
            )
        if not derived:
            return self._measurement(node, asset, self.read_conditions(node, asset, path))
        source = self.read_input(derived, asset, path)
        if (statistic := self._stated(node, ODB.statistic)) and statistic.object in VIBRATIONS:
            stated = self._all_stated(self._feature(derived), ODB.shaftSpeed)
            speeds = (self.read_input(each, asset, path) for each in stated if isinstance(each.object, NamedNode))
            return read_vibration(self._ontology, node, asset, common, (source, *speeds))
        kind, settings, per = self._statistic(node)
        if isinstance(source, Steps):
            raise derived.error(f"is derived from {source.name}, which counts steps", "name another feature")
        return kind(
            **common | {"unit": common["unit"] or (source.unit and source.unit + per)}, **settings, sources=(source,)
        )

    def _read_common(self, node: NamedNode) -> Settings:
        """What every feature has. Statements that this kind of feature would ignore are refused."""
        derived, formula = self._stated(node, ODB.derivedFrom), self._stated(node, ODB.formula)
        measured_only = (
            ODB.tag,
            ODB.validWhen,
            ODB.lowestPossible,
            ODB.highestPossible,
            ODB.stuckAfter,
            ODB.staleAfter,
        )
        for key in measured_only if derived or formula else ():
            for each in self._all_stated(node, key):
                raise each.error(f"has a {local_name(key)}, but is derived", "put that on the measured feature")
        for key in () if derived and not formula else (ODB.statistic, ODB.window, ODB.derivedFrom):
            for each in self._all_stated(node, key):
                raise each.error(
                    f"has a {local_name(key)} of its own", "put that on a second feature, odb:derivedFrom this one"
                )
        (above, below), unit = read_limits(self._ontology, node), self._stated(node, ODB.unit)
        label = self._ontology.label(node)
        return {
            "name": local_name(node),
            "label": label,
            "unit": unit.text if unit else "",
            "above": above,
            "below": below,
        }

    def _read_statistic(self, node: NamedNode) -> tuple[Callable[..., Feature], Settings, str]:
        if not self._stated(node, ODB.statistic) and not self._stated(node, ODB.window):
            return Latest, {}, ""
        if (statistic := self._ontology.required(node, ODB.statistic)).object not in STATISTICS:
            known = listing([local_name(each) for each in (*STATISTICS, *VIBRATIONS)], 20)
            raise statistic.error(f"has the statistic {statistic.text}", f"use one of {known}")
        kind, read_settings, per = STATISTICS[statistic.object]
        return kind, read_settings(self._ontology, node), per

    @cached_property
    def _by_name(self) -> dict[str, list[NamedNode]]:
        named = defaultdict(list)
        for node in self._ontology.instances(ODB.Feature):
            if isinstance(node, NamedNode):
                named[local_name(node)].append(node)
        return dict(named)

    def _read_formula(self, formula: Statement) -> tuple[Any, list[NamedNode]]:
        try:
            compute, names = parse_formula(formula.object.value)
        except ValueError as error:
            raise formula.error(f"has a formula that {error}", f"use only {ALLOWED}") from None
        for name in names or ["no feature"]:
            if len(found := self._by_name.get(name, [])) != 1:
                remedy = "rename one of the features of that name" if found else suggest(name, sorted(self._by_name))
                raise formula.error(f"has a formula that names {name}", remedy)
        return compute, [self._by_name[name][0] for name in names]

    def _read_quality(self, node: NamedNode) -> Settings:
        low, high, stuck, stale = (
            self._stated(node, key) for key in (ODB.lowestPossible, ODB.highestPossible, ODB.stuckAfter, ODB.staleAfter)
        )
        lowest = low.number("lowestPossible") if low else -math.inf
        spans = [read_span(each, 0) if each else None for each in (stuck, stale)]
        stuck_after, stale_after = (span if span is None or span.length else NEVER for span in spans)
        if stale and stale_after and stale_after.length and not stale_after.timed:
            raise stale.error(f"has staleAfter {stale.text}", 'use a time such as "15 min", or 0 for never')
        users = self._ontology.subjects(ODB.derivedFrom, node)
        if stuck is None and any(ODB.CounterRate in self._ontology.objects(user, ODB.statistic) for user in users):
            stuck_after = NEVER  # a counter stands still whenever there is nothing to count
        possible = lowest, high.number("highestPossible", lowest) if high else math.inf
        listed = self._stated(node, ODB.categories)
        categories = tuple(cell for row in listed.rows() for cell in row) if listed else ()
        return {"possible": possible, "stuck_after": stuck_after, "stale_after": stale_after, "categories": categories}

    def _tagged(self, tag: str) -> Measurement:
        """The feature that a column heads, or else the column as it stands."""
        if (place := self._by_heading.get(tag.casefold())) is None:
            names: Settings = {"name": tag, "label": tag, "key": tag, "term": f"urn:ontodbn:tag:{quote(tag)}"}
            return Measurement(**names, headings=(tag,), machine="", asset=None, stuck_after=NEVER)
        if place not in self._built:
            self._built[place] = self._build(*place, (place[0],))
        return cast(Measurement, self._built[place])

    @cached_property
    def _by_heading(self) -> dict[str, tuple[NamedNode, Asset]]:
        measured = (node for nodes in self._by_name.values() for node in nodes if not self._is_derived(node))
        places = ((node, asset) for node in measured for asset in self._targets(node))
        return {heading.casefold(): place for place in places for heading in self._headings_of(*place)}

    def _headings_of(self, node: NamedNode, asset: Asset) -> tuple[str, ...]:
        alone, own_tags = len(self._targets(node)) == 1, self._all_stated(node, ODB.tag)
        if own_tags and not alone:
            raise own_tags[0].error("has a tag, but several assets have it", "give each asset's tag on an odb:Sensor")
        tags = [tag.text for tag in (*self._tags[node, asset], *own_tags)]
        key = self._plant.qualified(asset, local_name(node))
        return tuple(dict.fromkeys([*tags, *([local_name(node)] if alone else []), key]))

    def _measurement(self, node: NamedNode, asset: Asset, conditions: tuple[Feature, ...]) -> Measurement:
        plant, headings = self._plant, self._headings_of(node, asset)
        key = plant.qualified(asset, local_name(node))
        for heading in headings:
            if (other := self._headings.setdefault(heading.casefold(), key)) != key:
                raise self._ontology.error(
                    node, f"would read the column {heading}, as {other} does", "give each its own tag"
                )
        recorded = self._ontology.is_a(node, ODB.Waveform)
        return (Waveform if recorded else Measurement)(
            **(read_waveform(self._ontology, node) if recorded else {}),
            **self._common(node),
            **self._quality(node),
            sources=conditions,
            key=key,
            headings=headings,
            machine=plant.machine(asset),
            term=node.value,
            asset=asset.value if asset else None,
            sensors=tuple(self._sensors[node, asset]),
        )
