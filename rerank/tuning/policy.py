"""The tuner's decisions. They see trials, never users."""

import math

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple

from rerank.tuning.cem import CEM
from rerank.tuning.controls import publish, withdraw
from rerank.tuning.guard import Guard
from rerank.tuning.schedule import GENERATION_LIMIT
from rerank.tuning.sequential import Pool, radius
from rerank.tuning.space import Space, strengths
from rerank.tuning.state import DayReport, Setup, State, Withdrawal
from rerank.tuning.sums import GUARDED
from rerank.tuning.trials import Trial, against_control
from schemas.generations import DEPLOYED, PARAMS_FORMAT, Arm, Generation, Weights
from schemas.settings import Settings

HISTORY_DAYS = 90
_HARMFUL_EFFECT = 0.1
_PENALTY = 0.5
_RECENT_DAYS, _DAYS_TO_JUDGE_TRAFFIC = 7, 3


class Policy:
    """Changes `state` in place. What is to be published ends up in `state.generations`."""

    def __init__(self, state: State, settings: Settings) -> None:
        self.state, self._tuning = state, settings.tuning
        self._space = Space.of(settings, state.profile)
        calendar = (settings.days.timezone, settings.days.length_seconds)
        setup = Setup(self._space, self._tuning.arms, self._tuning.control_share, calendar)
        state.propose_by_setting = self._tuning.propose_only
        if state.setup != setup:
            self._begin(setup)

    def look(self, trial: Trial) -> None:
        """Withdraw the arms that the day so far shows to be clearly harmful."""
        generation = self.state.generation(trial.generation)
        if not generation:
            return
        alpha = self._tuning.alpha / (len(GUARDED) * len(generation.arms))
        for result in trial.arms:
            if result.arm >= len(generation.arms):
                continue
            arm = generation.arms[result.arm]
            limit = self._tuning.guardrail if result.arm == DEPLOYED else self._tuning.harm
            lifts = [against_control(trial, result, metric) for metric in GUARDED if metric in result.lifts]
            harmful = any(own.lift + radius(own.stderr, alpha, _HARMFUL_EFFECT) < -limit for own in lifts)
            if harmful and arm.weights and not arm.withdrawn:
                withdraw(self.state, Withdrawal(trial.day, trial.generation, result.arm, result.lifts))

    def close(self, trial: Trial, *, final: bool) -> None:
        """Record a day: once when it ends, for its clicks, and finally when its returns are in."""
        state, generation = self.state, self.state.generation(trial.generation)
        trial.arms = [result for result in trial.arms if generation and result.arm < len(generation.arms)]
        if generation:
            self._label(trial, generation)
        report = DayReport(
            trial, strengths(generation.kinds if generation else []), self._unused(trial), final
        )
        self._pool(report)
        for comparison in trial.overall.values():
            comparison.deviations = []
        days = {day.trial.day: day for day in state.history if day.final or day.trial.day > trial.day}
        state.history = sorted((days | {trial.day: report}).values(), key=lambda day: day.trial.day)
        del state.history[:-HISTORY_DAYS]
        if final and not report.unused and "retention" in trial.overall:
            self._tell(report)

    def plan(self, day: int, *, learnt: bool) -> None:
        """Make the generation that starts on `day`. `learnt` says whether there is new evidence to act on."""
        state, tuning = self.state, self._tuning
        if state.paused:
            return
        if state.next_number >= GENERATION_LIMIT:
            state.reason = "held: the generation numbers are used up"
            return
        kinds = state.tables.rates() if learnt or not state.generations else state.generations[-1].kinds
        guard, search = (
            Guard(state, self._space, tuning, strengths(kinds)),
            CEM.from_json(bytes(state.search)),
        )
        deployed, state.reason = state.deployed, "held: too little new evidence"
        if learnt:
            deployed, state.reason = guard.choose(deployed, Weights(**search.best), state.next_number)
        explorers = [deployed] * tuning.arms
        if self._can_learn():
            explorers = [*guard.tame([Weights(**arm) for arm in search.ask()], deployed)]
        elif not learnt:
            state.reason = f"held, and not exploring: recent days had fewer than {tuning.min_users} users"
        state.search = msgspec.Raw(search.to_json())
        arms = [
            Arm(tuning.control_share),
            Arm(1 - tuning.control_share - tuning.explore_share, deployed),
            *(Arm(tuning.explore_share / len(explorers), weights) for weights in explorers),
        ]
        state.proposal = Generation(PARAMS_FORMAT, state.profile, state.next_number, day, arms, kinds)
        if not (state.propose_only or tuning.propose_only):
            publish(state, day)

    def _can_learn(self) -> bool:
        """Trials that are too small to be judged would only put their users at risk."""
        users = [day.trial.users for day in self.state.history[-_RECENT_DAYS:]]
        return len(users) < _DAYS_TO_JUDGE_TRAFFIC or max(users) >= self._tuning.min_users

    def _begin(self, setup: Setup) -> None:
        state = self.state
        if state.setup and state.setup.calendar != setup.calendar:
            state.today = state.settled = -1
            state.next_look, state.history, state.withdrawals = 0, [], []
        search = CEM(self._space.bounds, asdict(self._space.configured), setup.arms, self._tuning.seed)
        state.setup, state.search, state.search_began = (
            setup,
            msgspec.Raw(search.to_json()),
            state.next_number,
        )
        state.proposal, state.pools = None, {}
        if not state.paused:
            state.deployed = None

    def _label(self, trial: Trial, generation: Generation) -> None:
        withdrawals = {
            w.arm: w for w in self.state.withdrawals if (w.day, w.generation) == (trial.day, trial.generation)
        }
        for result in trial.arms:
            arm = generation.arms[result.arm]
            result.withdrawn = arm.withdrawn
            if withdrawal := withdrawals.get(result.arm):
                result.lifts = {
                    m: lift for m, lift in (result.lifts | withdrawal.lifts).items() if m in trial.overall
                }
            # One that was withdrawn before the day began ran as control.
            result.weights = arm.weights if withdrawal or not arm.withdrawn else None

    def _unused(self, trial: Trial) -> str | None:
        if trial.users < self._tuning.min_users:
            return f"fewer than {self._tuning.min_users} users"
        if not trial.arms or not trial.overall:
            return "nothing to compare"
        if trial.generation in self.state.overruled:
            return "paused or rolled back"
        return "settings changed" if trial.generation < self.state.search_began else None

    def _pool(self, report: DayReport) -> None:
        state, trial = self.state, report.trial
        if report.final and trial.users >= self._tuning.min_users and trial.generation >= state.search_began:
            for metric, comparison in trial.overall.items():
                if comparison.stderr:
                    state.pools.setdefault(metric, Pool()).add(comparison)
        report.pooled = {metric: pool.interval(self._tuning.alpha) for metric, pool in state.pools.items()}
        if retention := report.pooled.get("retention"):
            report.verdict = "gain" if retention.low > 0 else "loss" if retention.high < 0 else "undecided"

    def _tell(self, report: DayReport) -> None:
        """Control stays out of the search: its error is the same from day to day."""
        space, worth = self._space, dict(self._tuning.objective)
        results = [arm for arm in report.trial.arms if arm.lifts.keys() == report.trial.overall.keys()]
        if len(results) < 2:
            return
        values = np.array([astuple(arm.weights) if arm.weights else space.untuned for arm in results])
        rewards = np.array([sum(worth[m] * own.lift for m, own in arm.lifts.items()) for arm in results])
        errors = [math.hypot(*(worth[m] * own.stderr for m, own in arm.lifts.items())) for arm in results]
        # The pooled estimate of the loss steers the search from the guardrail without adding a day's noise.
        loss = Guard(self.state, space, self._tuning, report.strengths).losses(values).max(axis=0)
        rewards -= _PENALTY * np.maximum(loss - self._tuning.guardrail, 0)
        search = CEM.from_json(bytes(self.state.search))
        search.tell([asdict(space.weights(row)) for row in values], rewards, errors)
        self.state.search = msgspec.Raw(search.to_json())
