"""The Bayesian Interchange Format, as bnlearn, pgmpy, aGrUM and JavaBayes write it."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from urllib.parse import unquote

import numpy as np

from ontodbn.formats.chains import as_tables
from ontodbn.formats.document import Document
from ontodbn.formats.draft import Draft
from ontodbn.formats.identifiers import PROPERTY, Spelling, identifiers
from ontodbn.jit import Array
from ontodbn.ontology.turtle import decimals
from ontodbn.tokens import C_COMMENT, Syntax, Tokens

SYNTAX = Syntax(C_COMMENT, r'(?:[^\s{}(),;|"/]++|/(?![/*]))++')
# What pgmpy and aGrUM both read.
_NAME = r"(?!(network|variable|probability|property|type|discrete|table|default)$)[A-Za-z_][\w.-]*"
_STATE = rf"{_NAME}|0|[1-9]\d{{0,8}}"


def read(draft: Draft, text: str) -> None:
    tokens, tables = Tokens(draft.file, text, SYNTAX), []
    while tokens.token:
        if tokens.accept("variable"):
            _variable(draft, tokens)
        elif tokens.accept("probability"):
            tokens.expect("(")
            name, *parents = tokens.names(")", [",", "|"]) or [""]
            if all(each in draft.entries for each in (name, *parents)):
                _table(draft, tokens, name, parents)
            else:
                tables.append((tokens.start, name, parents))
                tokens.skip()
        elif tokens.accept("network"):
            tokens.skip()
        elif not tokens.accept(";"):
            raise tokens.unexpected("'variable' or 'probability'")
    for start, name, parents in tables:  # those that came before their variables
        tokens.seek(start)
        _table(draft, tokens, name, parents)


def _states(tokens: Tokens, closing: str, count: int) -> list[str]:
    """Commas may be left out, or else a state may have spaces in it."""
    groups = tokens.groups(closing, [","])
    words = [word for group in groups for word in group]
    return words if len(words) == count else [" ".join(group) for group in groups if group]


def _variable(draft: Draft, tokens: Tokens) -> None:
    name, states, facts = tokens.name(), [], {}
    for _ in tokens.block():
        if tokens.accept("property"):
            if ours := re.fullmatch(rf'{PROPERTY}(\w+) *= *"(.*)"\s*', tokens.statement()):
                facts[ours[1]] = unquote(ours[2])
            continue
        tokens.expect("type")
        kind = ""
        while tokens.at_name and len(kind) < 100:
            kind += tokens.name()
        if not (size := re.fullmatch(r"discrete\[([0-9]{1,9})\]", kind)):
            draft.refuse({name: f"of the type '{kind[:40]}'"})
        assert size
        tokens.expect("{")
        if len(states := _states(tokens, "}", int(size[1]))) != int(size[1]):
            raise draft.error(name, f"declares {size[1]} states but lists {len(states)}", "make the two agree")
    draft.declare(name, states, facts)


def _table(draft: Draft, tokens: Tokens, name: str, parents: Sequence[str]) -> None:
    shape, end = draft.shape(name, parents), tokens.text.find("}", tokens.start)
    states = [draft.states(parent) for parent in parents]
    if (
        tokens.token == "{"
        and end > 0
        and (table := _bulk(tokens.text[tokens.start + 1 : end], states, shape)) is not None
    ):
        tokens.seek(end + 1)
    else:
        table = _row_by_row(draft, tokens, name, parents, shape)
    draft.table(name, parents, table)


def _bulk(body: str, states: Sequence[Sequence[str]], shape: tuple[int, ...]) -> Array | None:
    """A table in the usual layout, read without tokens, or else None. Large tables repeat most of their rows."""
    count, distinct = math.prod(shape[:-1]), dict[str, int]()
    if not states or body.count(";") != count or body.count(")") != count or body.count(",") >= count * sum(shape):
        return None
    *parts, rest = body.replace(")", ";").split(";")
    keys = dict(zip(map(str.strip, parts[::2]), [distinct.setdefault(row, len(distinct)) for row in parts[1::2]]))
    if rest.strip() or not all(map(str.strip, distinct)):
        return None
    try:
        rows = np.loadtxt(list(distinct), delimiter=",", comments=None, ndmin=2)
        order = [keys["(" + key] for key in map(", ".join, product(*states))]
    except (ValueError, KeyError):
        return None
    return rows[order] if rows.shape == (len(distinct), shape[-1]) else None


def _row_by_row(draft: Draft, tokens: Tokens, name: str, parents: Sequence[str], shape: tuple[int, ...]) -> Array:
    table, given, default = np.zeros(shape), np.zeros(shape[:-1], bool), None
    for _ in tokens.block():
        start = tokens.start
        place: tuple[int, ...] = ()
        if tokens.accept("property"):
            tokens.statement()
            continue
        if tokens.accept("default"):
            default = draft.numbers(name, tokens.cells(), shape[-1])
            continue
        if tokens.accept("table"):  # here the variable's own state varies slowest
            table[...] = draft.numbers(name, tokens.cells(), table.size).reshape(shape[-1], -1).T.reshape(shape)
        else:
            tokens.expect("(")
            if len(key := _states(tokens, ")", len(parents))) != len(parents):
                raise tokens.error(f"has {len(key)} states in a row of {name}", "give one for each parent", start)
            place = tuple(draft.state(parent, state, name) for parent, state in zip(parents, key))
            table[place] = draft.numbers(name, tokens.cells(), shape[-1])
        if given[place].any():
            raise tokens.error(f"repeats a row of {name}", "keep one", start)
        given[place] = True
    if default is not None:
        table[~given] = default
    elif not given.all():
        missing = ", ".join(draft.states(parent)[state] for parent, state in zip(parents, np.argwhere(~given)[0]))
        raise draft.error(name, f"has no row for ({missing})", "add a row for every combination")
    return table


def write(document: Document) -> Iterator[str]:
    nodes = as_tables(document.nodes)
    spelling = Spelling(nodes, _NAME, _STATE)
    states = {name: list(spelt.values()) for name, spelt in spelling.states.items()}
    yield f"network {identifiers([document.name], _NAME)[document.name]} {{\n}}"
    for node in nodes:
        name = node.variable.name
        yield f"variable {spelling.names[name]} {{"
        yield f"  type discrete [ {len(states[name])} ] {{ {', '.join(states[name])} }};"
        yield from (f'  property {PROPERTY}{key} = "{_escaped(text)}";' for key, text in spelling.facts(node).items())
        yield "}"
    for variable in (node.variable for node in nodes):
        parents = ", ".join(spelling.names[parent] for parent in variable.parents)
        yield f"probability ( {spelling.names[variable.name]}{' | ' * bool(parents)}{parents} ) {{"
        keys = product(*(states[parent] for parent in variable.parents))
        for key, row in zip(keys, decimals(variable.distribution.table())):
            yield f"  {'(' + ', '.join(key) + ')' if key else 'table'} {', '.join(row)};"
        yield "}"


def _escaped(text: str) -> str:
    """Percent escapes for whatever another reader could take for syntax, the first letter of a keyword included."""
    risky = r"[^A-Za-z0-9_ .+<>-]|v(?=ariable)|p(?=ro(bability|perty))|t(?=ype)"
    return re.sub(risky, lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text)
