"""KuaiRand-Pure (Gao et al., CIKM 2022, Kuaishou; CC BY-SA 4.0) as a table and as the product's messages."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.data import data_dir
from schemas.messages import Candidate, Event, Item, Request

DAY = 86_400_000
LAST_DAY = 1_651_248_000_000
"""The midnight in Beijing that starts 30 April 2022."""

RESPONSES = {
    "is_click": "click",
    "is_like": "like",
    "is_follow": "follow",
    "is_comment": "comment",
    "is_forward": "share",
}
ATTRIBUTES = ["upload_type", "music_type", "length", "upright"]
AMOUNTS = ["follow_user_num", "fans_user_num", "friend_user_num", "register_days"]
LABELS = [
    "tab",
    "user_active_degree",
    "is_live_streamer",
    "is_video_author",
    *(f"{name}_range" for name in AMOUNTS),
    *(f"onehot_feat{number}" for number in range(18)),
]
CONTEXT = LABELS + AMOUNTS


def impressions() -> pd.DataFrame:
    """A row for each impression, in time order, with its video's and its user's columns."""
    folder = data_dir() / "kuairand"
    if not folder.is_dir():
        raise SystemExit(f"KuaiRand is not in {folder}; set FEEDLOOM_DATA")
    videos = pd.read_csv(folder / "video_features_basic_pure.csv.gz", dtype={"tag": str}).fillna({"tag": ""})
    videos["length"] = np.round(2 * np.log2(videos.video_duration))
    videos["upright"] = videos.server_height > videos.server_width
    videos["category"] = videos.tag.str.split(",").str[0]
    videos["published"] = pd.to_datetime(videos.upload_dt).astype("datetime64[ms]").astype(np.int64)
    log = pd.read_csv(folder / "log_standard_20220425_0430.csv.gz").drop_duplicates()
    log = log.merge(videos).merge(pd.read_csv(folder / "user_features_pure.csv.gz"))
    log["click"] = log.is_click > 0
    log["interaction"] = log[list(RESPONSES)[1:]].any(axis=1)
    return log.sort_values("time_ms", kind="stable", ignore_index=True)


def write_recording(log: pd.DataFrame, path: Path) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(_messages(log)))
    return path


def _messages(log: pd.DataFrame) -> Iterator[Item | Request | Event]:
    """The log has no lists, so each impression is a list of one. The tab and the profile are its context."""
    for video in log.drop_duplicates("video_id").to_dict("records"):
        yield Item(
            str(video["video_id"]),
            type=video["video_type"],
            category=video["category"],
            tags=video["tag"].split(","),
            author=video["author_id"],
            attributes={name: video[name] for name in ATTRIBUTES},
            published_at=video["published"],
        )
    columns = ["user_id", "video_id", "time_ms", *RESPONSES, *CONTEXT]
    for number, row in enumerate(log[columns].to_dict("records")):
        user, item, time, request = str(row["user_id"]), str(row["video_id"]), row["time_ms"], str(number)
        context = msgspec.Raw(msgspec.json.encode({name: row[name] for name in CONTEXT}))
        yield Request(request, [Candidate(item)], user, time, context=context)
        yield Event(user, item, "impression", ts=time, request_id=request)
        for column, name in RESPONSES.items():
            if row[column]:  # The log does not say when; a second later keeps it out of its own features.
                yield Event(user, item, name, ts=time + 1_000, request_id=request)
