"""`onehop loadtest` against a real server."""

import json

import pytest
from running import onehop, serving
from tiny import make_bundle
from typer.testing import CliRunner

from onehop.cli.main import app

BRIEF = ["--rate", "100", "--duration", "0.1", "--warmup", "0", "--timeout", "10"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    root = tmp_path_factory.mktemp("loadtest")
    make_bundle(root / "models")
    with serving(root, read_key="secret") as server:
        yield str(server.base_url)


def loadtest(url, *options):
    arguments = ["loadtest", url, *BRIEF, *map(str, options)]
    return CliRunner().invoke(app, arguments, env={"ONEHOP_READ_KEY": "secret"})


@pytest.mark.parametrize(("shape", "batch"), [("features", 1), ("sparse", 1), ("mixed", 1), ("mixed", 12)])
def test_the_server_accepts_every_shape(url, tmp_path, shape, batch):
    result = loadtest(url, "--shape", shape, "--batch", batch, "--json", tmp_path / "out" / "r.json")
    text = (tmp_path / "out" / "r.json").read_text()
    (trial,) = json.loads(text)["trials"]
    assert (result.exit_code, trial["requests"], trial["errors"]) == (0, 10, [])
    assert "secret" not in text


def test_a_missed_limit_fails_the_command_and_still_writes_the_plot(url, tmp_path):
    result = loadtest(url, "--p99", 0.0001, "--plot", tmp_path / "r.png")
    assert result.exit_code == 3
    assert "over the limit of 0.0001 ms" in result.output
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_a_replay_shows_why_the_server_refused(url, tmp_path):
    (tmp_path / "r.jsonl").write_text('{"id": "a"}\n{"id": "nobody"}\n')
    result = loadtest(url, "--requests", tmp_path / "r.jsonl")
    assert result.exit_code == 3
    assert "5 failed: HTTP 404" in result.output
    assert "nobody" in result.output
    assert loadtest(url, "--requests", tmp_path / "r.jsonl", "--max-errors", 50).exit_code == 0


def test_a_search_that_reaches_its_ceiling_reports_a_lower_bound(url, tmp_path):
    files = ["--json", tmp_path / "r.json", "--plot", tmp_path / "r.svg"]
    result = loadtest(url, "--find-max", "--p99", 10_000, "--max-rate", 200, *files)
    assert "at least 200 requests a second" in result.output
    assert json.loads((tmp_path / "r.json").read_text())["highest_rate"] == 200
    assert "Highest rate: 200" in (tmp_path / "r.svg").read_text()


def test_a_run_in_which_everything_fails_is_still_reported(url, tmp_path):
    (tmp_path / "r.jsonl").write_text("{}")
    options = ["--requests", tmp_path / "r.jsonl", "--plot", tmp_path / "r.png", "--find-max", "--p99", 5]
    result = loadtest(url, *options)
    assert result.exit_code == 3
    assert "No rate was within the limits" in result.output


def test_a_wrong_key_is_explained(url, tmp_path):
    result = onehop(tmp_path, "loadtest", url, "--key", "wrong")
    assert result.returncode == 1
    assert "401" in result.stderr
    assert "ONEHOP_READ_KEY" in result.stderr


def test_results_never_overwrite_the_requests(url, tmp_path):
    file = tmp_path / "r.json"
    file.write_text('{"id": "a"}')
    assert "another file" in str(loadtest(url, "--requests", file, "--json", file).exception)
    assert file.read_text() == '{"id": "a"}'
