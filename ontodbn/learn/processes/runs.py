"""Learn a process from whatever holds its normal runs: frames, files or change logs, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.learn.processes.fitting import fit
from ontodbn.learn.processes.graphs import read_graph
from ontodbn.learn.processes.switches import fit_switches
from ontodbn.signals.process.blocks import Block
from ontodbn.signals.process.logs import holds_states, read_log
from ontodbn.signals.process.process import Process
from ontodbn.signals.process.tables import blocks_of, plain_block
from ontodbn.signals.series import Readings

if TYPE_CHECKING:
    from ontodbn.signals.process.switching import SwitchProcess

PEEKED_RUNS = 3  # whose first pieces tell which kind of process it is


class _Run(NamedTuple):
    first: Readings
    rest: Iterator[Readings]
    held: bool


def process(
    normal: Any,
    graph: Any = None,
    *,
    model: Any = None,
    false_alarm_rate: float = 0.01,
    on_progress: Callable[[float], None] | None = None,
) -> "Process | SwitchProcess":
    """Learn a process from one normal run or a list of them, each a frame or a file, wide or long.

    `graph` gives all links among its nodes, from cause to effect. The ontology `model` may fix, forbid or orient some.
    """
    sources: Sequence[Any] = normal if isinstance(normal, list | tuple) else [normal]
    if not sources:
        raise ReadingsError("The list of normal runs is empty; give a file or a DataFrame.")
    constraints = read_graph(graph, model)
    plain = [block for source in sources if (block := plain_block(source))]
    if len(plain) == len(sources) and (plain[0] is sources[0] or not _mostly_binary(plain[0])):
        return Process(fit(plain, constraints, false_alarm_rate))
    from ontodbn.signals.process.sources import open_table  # Arrow is slow to import
    from ontodbn.signals.process.switching import SwitchProcess

    def report(number: int, share: float) -> None:
        if on_progress:
            on_progress((number + share) / len(sources))

    def runs() -> Iterator[_Run]:
        for number, source in enumerate(sources):
            with ExitStack() as own:
                table = (files if number < PEEKED_RUNS else own).enter_context(open_table(source))
                pieces = table.pieces(partial(report, number))
                yield _Run(next(pieces), pieces, table.held)

    with ExitStack() as files:
        later = runs()
        peeked = [run for _, run in zip(range(PEEKED_RUNS), later)]
        every = ((chain([run.first], run.rest), run.held) for run in chain(peeked, later))
        if holds_states([read_log([run.first]) for run in peeked]):
            return SwitchProcess(fit_switches([read_log(pieces) for pieces, _ in every], constraints))
        return Process(fit(_blocks(every), constraints, false_alarm_rate))


def _mostly_binary(block: Block) -> bool:
    values = block.values[:: max(len(block.values) // 1000, 1)]
    return bool(2 * ((values == 0) | (values == 1) | np.isnan(values)).all(0).sum() > len(block.tags))


def _blocks(runs: Iterator[tuple[Iterator[Readings], bool]]) -> Iterator[Block]:
    """All change logs are sampled as the first is."""
    step = None
    for pieces, held in runs:
        for block in blocks_of(pieces, held, step):
            step = step or block.step
            yield block
