import pytest

from schemas.settings import Settings
from streams.recordings import read


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")

    def load(*contents, **settings):
        paths = [folder / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        bad = []
        return list(read(paths, Settings(**settings), bad.append)), bad

    return load
