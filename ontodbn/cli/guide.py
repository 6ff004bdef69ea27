"""ontodbn guide"""

from pathlib import Path
from typing import Literal, NamedTuple, Unpack

import click

from ontodbn.cli import options
from ontodbn.cli.results import warn_of
from ontodbn.compiler import Element
from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.advice.checks import Check
from ontodbn.diagnosis.advice.guidance import Question, next_check, recommendation
from ontodbn.errors import ImpossibleFindingsError, QueryError
from ontodbn.formats import Roles
from ontodbn.kb import KnowledgeBase
from ontodbn.model import load
from ontodbn.wording import printable

COMMANDS = {"skip": "skip", "s": "skip", "undo": "undo", "u": "undo", "done": "done", "d": "done", "q": "done"}


class Answer(NamedTuple):
    """What was said of one variable in the course of a check. A state of None stands for skipping it."""

    check: Check
    name: str
    state: str | None


@click.command()
@options.models
@options.observe
@options.readings
@options.asset
@click.option(
    "--kb", metavar="FILE", type=click.Path(path_type=Path), help="Store the final result in this knowledge base."
)
@options.reach
@options.language
@options.roles
@options.exports
def guide(
    models: tuple[str, ...],
    observe: tuple[str, ...],
    readings: options.Files,
    asset: str | None,
    kb: Path | None,
    per: Literal["cost", "hours"],
    shutdown: bool,
    cannot: tuple[str, ...],
    language: str | None,
    **roles: Unpack[Roles],
) -> None:
    """Ask for one check after another, and end on an action."""
    model = load(*models, language=language, **roles)
    warn_of(model.compiled.omissions)
    start = model.diagnose(options.parse_findings(observe, model.network.index), readings or None, asset)
    if not start.incidents:
        raise QueryError(f"{start.conclusion} Say what is wrong with --observe NAME=STATE or --readings FILE.")
    answers: list[Answer] = []
    while True:
        try:
            result = start.assume({each.name: each.state for each in answers if each.state})
        except ImpossibleFindingsError as error:
            click.secho(printable(str(error)), fg="red")
            answers.pop()
            continue
        result = result.under(per, shutdown, (*cannot, *(each.name for each in answers if each.state is None)))
        if (question := _next_question(result, answers)) is None or (reply := _ask(model[question[1]])) == "done":
            break
        if reply == "undo":
            click.echo(f"Took back the answer on {model[answers.pop().name].label}." if answers else "Nothing to undo.")
        else:
            answers.append(Answer(*question, None if reply == "skip" else reply.removeprefix("=")))
    _conclude(result)
    if kb:
        KnowledgeBase(kb).add(result)
        click.echo(f"Stored 1 result in {kb}.", err=True)


def _next_question(result: Diagnosis, answers: list[Answer]) -> tuple[Check, str] | None:
    """A check that has been paid for is finished before the next is chosen."""
    answered = {each.name for each in answers}
    if answers and (left := [name for name in answers[-1].check.reveals if name not in answered]):
        return answers[-1].check, left[0]
    if (due := next_check(result.incidents)) is None:
        return None
    incident, check = due
    click.echo(f"\n{incident.conclusion}")
    click.secho(incident.advice.check_text, bold=True)
    return check, check.reveals[0]


def _ask(element: Element) -> str:
    """A command, or a state's name after "=", since a state may be called skip."""
    asked, replies = Question.about(element), dict(COMMANDS)
    if asked.yes_or_no:
        replies |= {short: f"={state}" for word, state in asked.replies.items() for short in (word, word[0])}
    replies |= {state.casefold(): f"={state}" for state in element.term.states}
    question = f"{asked.text} {', '.join(asked.replies)}"
    while True:
        try:
            reply = click.prompt(f"  {printable(question)}, skip, undo or done").strip().casefold()
        except click.Abort as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise
            return "done"
        if reply in replies:
            return replies[reply]


def _conclude(result: Diagnosis) -> None:
    for incident in result.incidents:
        advice = incident.advice
        lines = [f"\n{incident.conclusion}", incident.doubt.text, None if advice.next_check else advice.check_text]
        click.echo("\n".join(filter(None, lines)))
        click.secho(recommendation(incident), bold=True)
        for action in advice.actions:
            for number, step in enumerate(action.steps, 1):
                click.echo(f"  {action.label}:\n" * (number == 1) + f"    {number}. {step}")
