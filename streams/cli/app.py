"""The table of commands, and the one place where an error becomes an exit code."""

import errno
import io
import logging
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import typer

from streams.errors import UserError
from streams.files import die_without_drafts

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
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
    signal.signal(signal.SIGTERM, die_without_drafts)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # By lines, so that a write fails within the command and not as Python exits.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", line_buffering=True)
    try:
        build()(prog_name="feedloom")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _fail(f"cannot write {error.filename or 'the output or a temporary file'}: {error.strerror}")


def _fail(reason: str) -> NoReturn:
    with suppress(OSError):  # What could not be written would otherwise fail again at exit.
        sys.stdout.close()
    sys.exit(f"feedloom: {reason}")
