"""The table of commands, and the one place where an error becomes an exit code."""

import logging
import signal
import sys
from importlib import import_module

import typer

from streams.errors import UserError

# Each names a module of this package, which holds a function or a group of the same name.
COMMANDS = (
    "demo",
    "worker",
    "replay",
    "report",
    "config",
    "local",
    "record",
    "publish",
    "resend",
    "user",
    "simulate",
    "embed",
    "train",
    "tuner",
    "tuning",
    "passthrough",
)


def build() -> typer.Typer:
    app = typer.Typer(
        help="A streaming feed re-ranker on Kafka and Redis.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    # aiokafka narrates each retry, ten times a second. Its failures reach us, and we report them once.
    app.callback()(lambda: logging.getLogger("aiokafka").setLevel(logging.CRITICAL))
    for name in COMMANDS:
        command = getattr(import_module(f"streams.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name.replace("_", "-"))
        else:
            app.command()(command)
    return app


def main() -> None:
    # Leave by an exception, so that drafts and temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        build()(prog_name="feedloom")
    except UserError as error:
        sys.exit(f"feedloom: {error}")
