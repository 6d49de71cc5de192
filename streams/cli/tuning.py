"""`feedloom tuning`: see and steer the tuner."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.options import with_settings
from streams.errors import UserError

if TYPE_CHECKING:
    from schemas.settings import Settings

Profile = Annotated[str, typer.Option(metavar="NAME", help="The tuned profile.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

tuning = typer.Typer(help="See and steer the tuner.", no_args_is_help=True, rich_markup_mode=None)


@tuning.command()
@with_settings
def history(settings: "Settings", as_json: Json = False, profile: Profile = "default") -> None:
    """Show what is deployed and why, and each day against control."""
    import asyncio

    import msgspec

    from streams.tuner import operations, store, views

    state = asyncio.run(store.read_state(settings, profile))
    if not (state.setup or state.generations):
        raise operations.never_tuned(settings, profile)
    shown = ("profile", "paused", "propose_only", "deployed", "reason", "proposal", "generations", "history")
    fields = {name: getattr(state, name) for name in shown}
    typer.echo(msgspec.json.encode(fields) if as_json else views.history(state))


@tuning.command()
@with_settings
def power(
    settings: "Settings",
    users: Annotated[int | None, typer.Option(min=1, help="Daily users, in place of the measured.")] = None,
    as_json: Json = False,
    profile: Profile = "default",
) -> None:
    """Show what lifts the traffic can detect, and in how many days."""
    import asyncio

    import msgspec

    from rerank.tuning.power import power as work_out
    from rerank.tuning.state import STATE_FORMAT, State
    from streams.tuner import store, views

    planning = users and "redis" not in settings.model_fields_set
    state = State(STATE_FORMAT, profile) if planning else asyncio.run(store.read_state(settings, profile))
    control_share = state.setup.control_share if state.setup else settings.tuning.control_share
    try:
        found = work_out(state, control_share, settings.tuning.alpha, users)
    except ValueError as error:
        raise UserError(f"{error}; give the number of daily users with --users") from None
    typer.echo(msgspec.json.encode(found) if as_json else views.power(found))


@tuning.command()
@with_settings
def rollback(
    settings: "Settings",
    to: Annotated[int, typer.Option(min=0, metavar="GENERATION", help="0 is the configured weights.")] = 0,
    profile: Profile = "default",
) -> None:
    """Go back at once to the configured weights, or to an earlier generation's, and pause."""
    _operate("roll_back", profile, settings, to)


def _add_control(name: str, control: str, description: str) -> None:
    @tuning.command(name, help=description)
    @with_settings
    def command(settings: "Settings", profile: Profile = "default") -> None:
        _operate(control, profile, settings)


_add_control("pause", "pause", "Stop exploring and learning at once, and keep the deployed weights.")
_add_control("resume", "resume", "Tune by itself again, from the next day's end.")
_add_control("propose", "propose_only", "Publish no further generation until it is approved.")
_add_control("approve", "approve", "Publish the proposed generation, to start tomorrow.")


def _operate(control: str, profile: str, settings: "Settings", *arguments: Any) -> None:
    import asyncio

    from rerank.tuning import controls
    from streams.tuner import operations, views

    change = getattr(controls, control)
    state = asyncio.run(operations.operate(settings, profile, lambda state: change(state, *arguments)))
    typer.echo(views.status(state))
