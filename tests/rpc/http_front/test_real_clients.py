"""Clients that others wrote, and the Node.js examples. The README's test has curl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "node"
BUF = Path(sys.executable).with_name("buf")


def needs(path, advice):
    may_skip = not os.environ.get("BETABUCKET_REQUIRE_VALKEY")  # CI sets it, and skips nothing.
    return pytest.mark.skipif(may_skip and not path.exists(), reason=advice)


needs_buf = needs(BUF, "`make lint` installs buf")
needs_node = needs(EXAMPLES / "node_modules", "run `npm ci` in examples/node")


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@needs_buf
def test_buf_curl(server, feed):
    request = json.dumps({"bandit": "feed", "exclude": ["a", "b"]})
    url = f"{server.url}/betabucket.v1.BanditService/Select"
    done = run(BUF, "curl", "--schema", ROOT / "protos", "--data", request, url)
    assert json.loads(done.stdout or "{}").get("arm") == "c", done.stderr


@needs_buf
@needs_node
def test_connect_node_in_json_and_binary(server, feed, tmp_path):
    run(BUF, "build", ROOT / "protos", "--output", descriptors := tmp_path / "protos.binpb")
    done = run("node", Path(__file__).with_name("connect_node.mjs"), server.url, descriptors)
    assert done.stdout == "b 1 1 3 rewards\nb 1 2 3 rewards\n", done.stderr


@needs_node
@pytest.mark.parametrize(("example", "place"), [("http.mjs", "url"), ("client.mjs", "address")])
def test_an_example_counts_its_rewards(server, client, example, place):
    done = run("node", EXAMPLES / example, getattr(server, place))
    assert done.returncode == 0, done.stderr
    cells = client.bandit("node-example").posteriors()
    assert (cells.trials.sum(), cells.successes.sum()) == (4, 2)


@needs_node
def test_the_grpc_example_refuses_what_its_encoder_would_drop(server, client):
    example = json.dumps((EXAMPLES / "client.mjs").as_uri())
    script = (EXAMPLES / "client.mjs").read_text().replace("import.meta.url", example)
    script += """
    for (const fields of [{ candidates: ["a"] }, { request_id: "x" }, { segmnet: "x" }])
      try { call("Select", fields) } catch (error) { console.log(error.message.split(" ")[0]) }
    """
    command = ["node", "--input-type=module", "-", server.address]
    printed = subprocess.check_output(command, input=script, text=True, cwd=EXAMPLES)
    assert printed.split()[-3:] == ["Select.candidates.0", "Select.request_id", "Select.segmnet"]
