"""The command line. Commands import the library only when they run, so help is instant."""

import importlib
import pkgutil
from typing import Any

import click

from infomax.cli import commands
from infomax.cli.shown_warnings import showing_each_once
from infomax.io.atomic import unwinding_when_stopped
from infomax.progress import show_progress


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{name}").command

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, turning each failure into a sentence."""
        try:
            with unwinding_when_stopped(), show_progress(), showing_each_once([]):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader has gone.
        except OSError as error:
            named = error.filename and error.strerror
            message = f"{error.filename}: {error.strerror}." if named else str(error)
            raise click.ClickException(message) from error
        except MemoryError as error:
            raise click.ClickException("There is not enough memory for this job.") from error
        except (ValueError, ModuleNotFoundError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="infomax")
def main() -> None:
    """Learn maximum-entropy codes: encode, score, fill and generate real data."""
