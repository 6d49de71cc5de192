"""Changes to what is published. They need the state alone, so an operator's settings cannot disturb them."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from rerank.tuning.state import MOVED_BACK, State, Withdrawal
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


def adopt(state: State, published: Iterable[Generation], *, proposing: bool = False) -> bool:
    """Take in what only `params` holds, as after Redis lost the state, so that no number is used twice."""
    known = {generation.generation: generation for generation in state.generations}
    for generation in published:
        if (own := known.get(generation.generation)) is None or own.revision < generation.revision:
            known[generation.generation] = generation
    generations = [known[number] for number in sorted(known)[-KEPT_GENERATIONS:]]
    if generations == state.generations:
        return False
    state.generations, state.proposal = generations, None
    state.propose_only |= proposing
    # A pause or a rollback revises all tuned arms to the same weights, and it must outlast the loss.
    held = [
        known.generation
        for known in generations
        if known.revision and len({arm.weights for arm in known.arms[DEPLOYED:]}) == 1
    ]
    state.overruled = sorted({*state.overruled, *held})
    if generations[-1].generation in held:
        state.paused, state.deployed = True, _served(generations[-1])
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
    state.withdrawals.append(replace(withdrawal, weights=harmful))
    if state.deployed in doubted:
        state.deployed, state.proposal = None, None
        state.reason = f"{MOVED_BACK}: the deployed weights were clearly harmful"


def pause(state: State) -> None:
    """Stop exploring and learning at once. Keep today's deployed weights, unless a retreat is planned."""
    if not (running := _running(state)):
        _hold(state, None, [], "paused")
    elif state.reason.startswith(MOVED_BACK):
        _hold(state, state.deployed, state.generations[-1].kinds, "paused")
    else:
        _hold(state, _served(running), running.kinds, "paused")


def roll_back(state: State, number: int | None = None) -> None:
    """Pause on what an earlier generation deployed, or on the configured weights."""
    if not number:
        return _hold(state, None, [], "rolled back to the configured weights")
    if not (generation := state.generation(number)):
        kept = [known.generation for known in state.generations]
        raise Refused(
            f"generation {number} is not kept" + (f"; choose {kept[0]} to {kept[-1]}" if kept else "")
        )
    reason = f"rolled back to generation {number}"
    # The same command may come twice, when publishing failed.
    if number in state.overruled and state.reason != reason:
        raise Refused(f"a pause or a rollback has replaced what generation {number} deployed; choose another")
    deployed = _deployed(generation)
    harmful = {arm.weights for known in state.generations for arm in known.arms if arm.withdrawn}
    harmful |= {withdrawal.weights for withdrawal in state.withdrawals}
    if deployed.weights and deployed.weights in harmful:
        raise Refused(f"what generation {number} deployed was withdrawn as harmful")
    _hold(state, deployed.weights, generation.kinds, reason)


def resume(state: State) -> None:
    """Tune by itself again, from the next day's end."""
    state.paused, state.propose_only, state.proposal = False, False, None


def propose_only(state: State) -> None:
    state.paused, state.propose_only = False, True


def approve(state: State) -> None:
    publish(state, state.today + 1)


def _deployed(generation: Generation) -> Arm:
    return generation.arms[: DEPLOYED + 1][-1]  # One written by hand may have control alone.


def _served(generation: Generation) -> Weights | None:
    arm = _deployed(generation)
    return None if arm.withdrawn else arm.weights


def _running(state: State) -> Generation | None:
    """Today's generation. A state that was lost knows no day, but its newest one was made for tomorrow."""
    today = state.generations[-1].start_day - 1 if state.today < 0 and state.generations else state.today
    return next((known for known in reversed(state.generations) if known.start_day <= today), None)


def _hold(state: State, weights: Weights | None, kinds: list[KindRates], reason: str) -> None:
    def held(known: Generation) -> Generation:
        control, *tuned = known.arms
        arms = [control, *(Arm(arm.share, weights) for arm in tuned)]
        # Revised even if it was not exploring, since that is how `adopt` knows a pause.
        return replace(known, arms=arms, kinds=kinds, revision=known.revision or 1)

    running = _running(state)
    state.overruled = sorted({*state.overruled, *_amend(state, running.generation if running else 0, held)})
    state.paused, state.deployed, state.proposal, state.reason = True, weights, None, reason


def _amend(state: State, first: int, change: Callable[[Generation], Generation]) -> list[int]:
    """Revise the generations from number `first` on. Users keep their arms, so shares must stay."""
    amended = []
    for place, known in enumerate(state.generations):
        if known.generation >= first and (changed := change(known)) != known:
            state.generations[place] = replace(changed, revision=known.revision + 1)
            amended.append(known.generation)
    return amended
