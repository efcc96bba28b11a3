import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from betabucket import Hashed

PAGE = (Path(__file__).parents[2] / "docs" / "hashing.md").read_text(encoding="utf-8")
VECTORS = [
    (json.loads(features), int(count), int(seed), int(bucket))
    for features, count, seed, bucket in re.findall(
        r"\| `(\{.*\})` \| (\d+) \| (\d+) \| \d+ \| (\d+) \|", PAGE
    )
]


def test_the_server_gives_the_pages_buckets(client):
    assert len(VECTORS) == 8
    for number, (features, count, seed, bucket) in enumerate(VECTORS):
        bandit = client.create_bandit(
            f"b{number}", buckets=Hashed(list(features), count, seed=seed)
        )
        assert bandit.bucket_of(features) == bucket


@pytest.mark.skipif(shutil.which("node") is None, reason="Node.js is not installed")
def test_the_javascript_gives_them_too():
    code = re.search(r"```js\n(.*?)```", PAGE, re.DOTALL)[1]
    code += f"console.log(JSON.stringify({json.dumps(VECTORS)}.map((each) => bucketOf(...each))))"
    printed = subprocess.check_output(["node", "-e", code])
    assert json.loads(printed) == [bucket for *_, bucket in VECTORS]
