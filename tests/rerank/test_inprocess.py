import numpy as np
import pytest

from rerank import Engine
from tests.support.messages import T


def published(*times):
    engine = Engine()
    engine.add_items({"item_id": number, "published_at": time} for number, time in enumerate(times))
    return engine.world.catalog.items.rows["published"].tolist()


def test_numpy_times_are_utc_in_any_unit():
    times = [np.datetime64("2023-11-14T22:13:20", unit) for unit in ("s", "ms", "ns")]
    assert published(*times, np.datetime64("NaT", "ns")) == [T, T, T, 0]


def test_pandas_times_need_a_zone_and_its_missing_values_are_absent():
    pd = pytest.importorskip("pandas")
    assert published(pd.Timestamp("2023-11-14 23:13:20.000000001+01:00"), pd.NaT, pd.NA) == [T, 0, 0]
    with pytest.raises(ValueError, match="with an offset"):
        published(pd.Timestamp("2023-11-14"))
