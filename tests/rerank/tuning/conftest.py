import pytest

from rerank.tuning.state import from_json, to_json
from tests.support.tuning import Site, likes_novelty


@pytest.fixture(scope="module")
def tuned_json():
    site = Site(effect=likes_novelty, users=2000).live(7)
    assert site.state.deployed
    return to_json(site.state)


@pytest.fixture
def tuned(tuned_json):
    """A site that has moved its weights, restarted from its stored state."""
    site = Site(effect=likes_novelty)
    site.tuner.states["default"] = from_json(tuned_json)
    site.day += 7
    site.advance(0)
    return site
