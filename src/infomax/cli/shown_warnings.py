"""Warnings as a command shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


@contextmanager
def showing_each_once(shown: list[str]) -> Iterator[None]:
    """Print each different warning, and add it to `shown`. A table may be read several times."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.append(str(message))
            click.echo(f"Warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
