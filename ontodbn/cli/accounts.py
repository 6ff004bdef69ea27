"""ontodbn account"""

from pathlib import Path

import click

from ontodbn.cli import options
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.accounts import ROLES, Role
from ontodbn.wording import counted

name = click.argument("name")


@click.group()
def account() -> None:
    """Manage who may use the server."""


@account.command()
@name
@click.option("--role", required=True, type=click.Choice(ROLES))
@click.option("--no-password", is_flag=True, help="For a program that uses only tokens, or to keep the password.")
@options.kb
def add(name: str, role: Role, no_password: bool, kb: Path) -> None:
    """Add an account, or change its role or password."""
    password = None if no_password else click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    KnowledgeBase(kb).accounts.put(name, role, password)
    click.echo(f"{name} has the role {role}.")


@account.command("list")
@options.kb
def list_(kb: Path) -> None:
    """List the accounts."""
    for each in KnowledgeBase(kb).accounts.all():
        click.echo(f"{each.role:10}  {each.name}")


@account.command()
@name
@options.kb
def remove(name: str, kb: Path) -> None:
    """Remove an account with its tokens. What it did stays on record."""
    KnowledgeBase(kb).accounts.remove(name)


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
