"""Changes to what is published. They need the state alone, so an operator's settings cannot disturb them."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from rerank.tuning.state import State, Withdrawal
from schemas.generations import DEPLOYED, Arm, Generation, KindRates, Weights

KEPT_GENERATIONS = 30
EXPLORING_DAYS = 7


class Refused(ValueError):
    """An operator asked for something that the state does not allow."""


def publish(state: State, day: int) -> None:
    """Put the proposal into force from `day`."""
    if not state.proposal:
        raise Refused("there is no proposal to approve")
    generation = replace(state.proposal, start_day=day, explores_until=day + EXPLORING_DAYS - 1)
    state.generations = [*state.generations, generation][-KEPT_GENERATIONS:]
    state.deployed, state.proposal = generation.arms[DEPLOYED].weights, None
    oldest = state.generations[0].generation
    state.overruled = [number for number in state.overruled if number >= oldest]
    state.withdrawals = [withdrawal for withdrawal in state.withdrawals if withdrawal.generation >= oldest]


def adopt(state: State, published: Iterable[Generation]) -> bool:
    """Take in what only `params` holds, as after Redis lost the state, so that no number is used twice."""
    known = {generation.generation: generation for generation in state.generations}
    for generation in published:
        if (own := known.get(generation.generation)) is None or own.revision < generation.revision:
            known[generation.generation] = generation
    generations = [known[number] for number in sorted(known)[-KEPT_GENERATIONS:]]
    if generations == state.generations:
        return False
    state.generations, state.proposal = generations, None
    # Only a pause or a rollback revises all tuned arms to the same weights, and it must outlast the loss.
    weights = {arm.weights for arm in generations[-1].arms[DEPLOYED:]}
    if generations[-1].revision and len(weights) == 1:
        state.paused, state.deployed = True, weights.pop()
    return True


def withdraw(state: State, withdrawal: Withdrawal) -> None:
    """Take an arm's weights out of its generation and out of those that wait to start."""
    generation = state.generation(withdrawal.generation)
    assert generation
    harmful = generation.arms[withdrawal.arm].weights
    # Tomorrow's deployed weights were chosen a step away from today's, before this was known.
    doubted = {harmful, state.deployed} if withdrawal.arm == DEPLOYED else {harmful}

    def without(known: Generation) -> Generation:
        arms = [replace(a, withdrawn=True) if a.weights and a.weights in doubted else a for a in known.arms]
        return replace(known, arms=arms)

    _amend(state, withdrawal.generation, without)
    state.withdrawals.append(withdrawal)
    if state.deployed in doubted:
        state.deployed, state.proposal = None, None
        state.reason = "moved back: the deployed weights were clearly harmful"


def pause(state: State) -> None:
    """Stop exploring and learning at once, and keep the deployed weights."""
    _hold(state, state.deployed, state.generations[-1].kinds if state.generations else [], "paused")


def roll_back(state: State, number: int | None = None) -> None:
    """Pause on what an earlier generation deployed, or on the configured weights."""
    if not number:
        return _hold(state, None, [], "rolled back to the configured weights")
    if not (generation := state.generation(number)):
        kept = [known.generation for known in state.generations]
        raise Refused(
            f"generation {number} is not kept" + (f"; choose {kept[0]} to {kept[-1]}" if kept else "")
        )
    deployed = generation.arms[: DEPLOYED + 1][-1]  # One written by hand may have control alone.
    if deployed.withdrawn:
        raise Refused(f"what generation {number} deployed was withdrawn as harmful")
    _hold(state, deployed.weights, generation.kinds, f"rolled back to generation {number}")


def resume(state: State) -> None:
    """Tune by itself again, from the next day's end."""
    state.paused, state.propose_only, state.proposal = False, False, None


def propose_only(state: State) -> None:
    state.paused, state.propose_only = False, True


def approve(state: State) -> None:
    publish(state, state.today + 1)


def _hold(state: State, weights: Weights | None, kinds: list[KindRates], reason: str) -> None:
    def held(known: Generation) -> Generation:
        control, *tuned = known.arms
        return replace(known, arms=[control, *(Arm(arm.share, weights) for arm in tuned)], kinds=kinds)

    started = [known.generation for known in state.generations if known.start_day <= state.today]
    state.overruled = sorted({*state.overruled, *_amend(state, started[-1] if started else 0, held)})
    state.paused, state.deployed, state.proposal, state.reason = True, weights, None, reason


def _amend(state: State, first: int, change: Callable[[Generation], Generation]) -> list[int]:
    """Revise the generations from number `first` on. Users keep their arms, so shares must stay."""
    amended = []
    for place, known in enumerate(state.generations):
        if known.generation >= first and (changed := change(known)) != known:
            state.generations[place] = replace(changed, revision=known.revision + 1)
            amended.append(known.generation)
    return amended
