import pytest

from rerank.evaluation.generations import RecordedTuning, from_history
from tests.support.tuning import Site, reward, settings_with


def test_recorded_rewards_give_the_figures_of_the_tuners_own_history():
    site, recorded = Site(effect=lambda *_: (0.6, 0.2)), RecordedTuning(settings_with())
    add = site.tuner.add
    site.tuner.add = lambda message: (
        add(message),
        recorded.add_reward(message),
        recorded.add_reward(message),
    )
    for generation in site.live(5).published:
        recorded.add_generation(generation)
    (ours,), (theirs,) = recorded.figures(), from_history("default", site.tuner.history())
    assert [day.generation for day in theirs.days] == [1, 2, 3]
    for day, known in zip(ours.days, theirs.days, strict=False):
        assert (day.users, day.deployed, day.lifts.keys()) == (600, known.deployed, known.lifts.keys())
        assert day.lifts["clicks"].high == pytest.approx(known.lifts["clicks"].high)
    assert ours.pooled["retention"].low == pytest.approx(theirs.pooled["retention"].low)


def test_too_many_rewards_are_thinned_to_the_same_users_on_every_day():
    recorded = RecordedTuning(settings_with(), limit=1000)
    for day in (1, 2):
        for user in range(3000):
            recorded.add_reward(reward(user, day, generation=day, arm=user % 2, clicks=4 + user % 2))
    first, second = recorded.figures()[0].days
    assert 250 < first.users == second.users <= 500
    assert second.lifts["clicks"].value == pytest.approx(0.25)
