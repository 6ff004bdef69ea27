"""ontodbn account"""

from pathlib import Path

import click

from ontodbn.cli import options
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.accounts import ROLES, Role
from ontodbn.wording import counted, printable

name = click.argument("name")


@click.group()
def account() -> None:
    """Manage who may use the server."""


@account.command()
@name
@click.option("--role", required=True, type=click.Choice(ROLES, case_sensitive=False))
@click.option("--no-password", is_flag=True, help="For a program that uses only tokens, or to keep the password.")
@options.kb
def add(name: str, role: Role, no_password: bool, kb: Path) -> None:
    """Add an account, or change its role or password."""
    password = None if no_password else click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    is_new = not kb.exists()
    KnowledgeBase(kb).accounts.put(name, role, password)
    if is_new:  # or a mistyped name would leave the real one open, unnoticed
        click.echo(printable(f"Made {kb}, since there was no such knowledge base."), err=True)
    click.echo(f"{name.strip()} has the role {role}.")


@account.command("list")
@options.kb
def list_(kb: Path) -> None:
    """List the accounts."""
    for each in KnowledgeBase(kb).accounts.all():
        click.echo(f"{each.role:10}  {each.name}")
    _warn_if_open(kb)


@account.command()
@name
@options.kb
def remove(name: str, kb: Path) -> None:
    """Remove an account with its tokens. What it did stays on record."""
    KnowledgeBase(kb).accounts.remove(name)
    click.echo(f"Removed {name.strip()}.")
    _warn_if_open(kb)


@account.command()
@name
@options.kb
def token(name: str, kb: Path) -> None:
    """Print a new API token, which cannot be shown again."""
    click.echo(KnowledgeBase(kb).accounts.new_token(name))


@account.command()
@name
@options.kb
def revoke(name: str, kb: Path) -> None:
    """End all of an account's tokens and logins."""
    click.echo(f"Ended {counted(KnowledgeBase(kb).accounts.revoke(name), 'token')}.")


def _warn_if_open(kb: Path) -> None:
    if not KnowledgeBase(kb).accounts.exist():
        click.echo("There is no account, so a server on loopback lets anyone act as an engineer.", err=True)
