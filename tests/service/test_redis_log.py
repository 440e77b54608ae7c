"""The log on a real Redis, through the faults that a network and a second machine add."""

import asyncio
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from uuid import uuid4

import pytest
from log_server import free_port, log_server
from running import eventually, onehop
from tiny import make_bundle

from onehop.core.errors import InputError, OneHopError, UnavailableError
from onehop.service.address import locate
from onehop.service.compaction import compact
from onehop.service.log import LogDownError
from onehop.service.registry import Registry
from onehop.service.rounds import Rounds
from onehop.service.selection import select
from onehop.service.settings import Settings
from onehop.service.slot import Slot
from onehop.service.state import open_current
from onehop.service.store import open_store

redis = pytest.importorskip("redis")
REMOVE_B = b'{"remove_nodes": ["b"]}'


@pytest.fixture
def server(tmp_path):
    with log_server(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def logs(server):
    """Opens the log: as a server does, or as one whose following thread is held up."""
    with ExitStack() as stack:

        def opened(follow=True, options=""):
            store = open_store(server.url + options, "tiny")
            return stack.enter_context(closing(store.open_log() if follow else store.find_log()))

        yield opened


def test_a_long_log_and_a_long_snapshot_are_read_whole(logs):
    log = logs()
    late = logs(follow=False)
    bodies = [b"%d" % number for number in range(1500)]
    assert [log.append(bodies[:1]), log.append(bodies[1:], 10**15)] == [1, 10**15 + 1498]
    assert [body for _, body in late.read(0)[1]] == bodies
    assert late.recent(0) == late.read(0) == log.recent(0)
    lines = [b"%d%b" % (number, b"x" * 1000) for number in range(2500)]
    log.save_snapshot(10**15, (line + b"\n" for line in lines))
    log.trim(10**15)
    assert list(late.snapshot()) == lines
    assert late.read(0) == (10**15, log.recent(10**15)[1])


def test_a_crowd_of_large_writes_is_sent_a_few_at_a_time():
    def work(items):
        return [len(items)] * len(items)

    async def crowd():
        with closing(Rounds(work, 10)) as rounds:
            return await asyncio.gather(*(rounds.join(bytes(size << 20)) for size in (9, 0, 1, 2, 3)))

    assert asyncio.run(crowd()) == [1, 3, 3, 3, 1]


def test_an_append_whose_answer_is_lost_is_stored_once(logs, monkeypatch):
    logs().append([b"0"])
    log, faults, send = logs(follow=False), [redis.ConnectionError()], redis.Redis.evalsha

    def send_and_lose_the_answer(*arguments):
        answer = send(*arguments)
        if faults:
            raise faults.pop()
        return answer

    monkeypatch.setattr(redis.Redis, "evalsha", send_and_lose_the_answer)
    assert (log.append([b"1", b"2"]), faults) == (3, [])
    assert log.recent(1)[1] == log.read(1)[1] == [(2, b"1"), (3, b"2")]


def test_nothing_is_trimmed_that_no_snapshot_holds(logs):
    log = logs()
    log.append([b"{}", b"{}"])
    log.save_snapshot(1, [b"header\n"])
    with pytest.raises(LogDownError, match="no snapshot holds"):
        log.trim(2)
    with pytest.raises(LogDownError, match="newer snapshot"):
        log.save_snapshot(0, [b"older\n"])
    log.trim(1)
    assert (log.read(0), list(log.snapshot())) == ((1, [(2, b"{}")]), [b"header"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_entries_that_something_else_deleted_are_missed(server, logs, version):
    logs().append([b"1", b"2", b"3"])
    server.client.xdel("onehop:{tiny}:log", f"{version}-0")
    with pytest.raises(LogDownError, match=f"lost acknowledged writes.* after {version - 1}"):
        logs(follow=False).read(0)


def test_one_worker_compacts_and_a_lapsed_lock_stops_it(server, logs):
    first, second = logs(), logs()
    first.append([b"x" * 100])
    eventually(lambda: first.size() and second.size())
    claims = [first.claim_compaction(1000), first.claim_compaction(100), second.claim_compaction(100)]
    assert claims == [False, True, False]
    with first.compaction_lock(wait=False):
        with pytest.raises(BlockingIOError), second.compaction_lock(wait=False):
            pass
        server.client.delete("onehop:{tiny}:lock")
        with second.compaction_lock(wait=False), pytest.raises(LogDownError, match="lapsed"):
            first.save_snapshot(1, [b"header\n"])


def test_a_gap_makes_a_replica_unready_until_it_has_reloaded(server, logs, tmp_path):
    model = make_bundle(tmp_path / "models").parent
    with closing(Registry(Settings(model.parent, server.url))) as registry:
        registry.slot("tiny").log.close()  # Ends the following thread, as a long partition would.
        eventually(lambda: not server.client.info("clients")["blocked_clients"])
        other = logs()
        other.append([REMOVE_B])
        compact(other, model)
        with pytest.raises(UnavailableError, match="fell behind"):
            registry.find({"min_graph_version": 1}, load=True)
        with pytest.raises(UnavailableError, match="being reloaded"):
            registry.check_ready()
        registry.refresh()
        registry.check_ready()
        assert registry.find({"min_graph_version": 1}).predictor.graph.find("b") is None


@pytest.mark.parametrize(
    ("kept", "rewritten", "found"),
    [(False, 0, "no log"), (False, 3, "another log"), (True, 0, "graph version 1")]
    + [(True, rewritten, "other writes") for rewritten in (1, 2)],
)
def test_a_server_that_comes_back_empty_or_older_is_noticed(server, logs, tmp_path, kept, rewritten, found):
    with closing(logs()) as first:
        first.append([b"1"])
    backup = server.back_up(tmp_path / "backup")
    eventually(lambda: not server.client.info("clients")["blocked_clients"])
    witness = logs(follow=False)
    witness.append([b"2"])
    server.restore(backup if kept else None)
    if rewritten:
        logs().append([b"other"] * rewritten)
    with pytest.raises(LogDownError, match=f"lost acknowledged writes to tiny: found {found}"):
        witness.sync()
    assert witness.recent(1)[1] == [(2, b"2")]


def test_a_replica_that_knows_of_lost_writes_holds_back_the_others(server, logs, tmp_path):
    witness = logs()
    backup = server.back_up(tmp_path / "backup")
    behind = logs(follow=False)
    witness.append([b"1"])
    server.restore(backup)
    eventually(lambda: server.client.exists("onehop:{tiny}:dispute"))
    for attempt in (logs, lambda: behind.append([b"2"]), open_store(server.url, "tiny").read_choice):
        with pytest.raises(LogDownError, match=r"process \d+ on .* lost acknowledged writes"):
            attempt()
    witness.close()
    eventually(lambda: server.client.delete("onehop:{tiny}:dispute") == 0)  # It would expire by itself.
    assert eventually(lambda: not logs().trouble())


@pytest.mark.parametrize(
    "weak",
    [
        {"appendonly": "no"},
        {"appendfsync": "everysec"},
        {"no-appendfsync-on-rewrite": "yes"},
        {"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"},
    ],
)
def test_a_server_that_could_lose_writes_is_refused(server, logs, weak):
    running = logs()
    for name, value in weak.items():
        server.client.config_set(name, value)
    with pytest.raises(OneHopError, match=f"found {name} {value}, expected .*unchecked=yes"):
        logs()
    assert logs(options="?unchecked=yes").append([b"1"]) == 1
    server.client.client_kill_filter(_type="normal")
    eventually(lambda: "could lose" in (running.trouble() or ""))
    with pytest.raises(LogDownError, match="nothing was changed"):
        running.append([b"2"])


def test_a_server_that_hides_its_settings_is_refused(server, logs):
    with pytest.raises(LogDownError, match="out of range"):
        logs(options="/99")
    server.client.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(OneHopError, match="refuses CONFIG GET"):
        logs()


def test_a_full_server_refuses_a_write_whole(server, logs):
    logs()
    log = logs(follow=False)
    server.client.config_set("maxmemory", 1)
    with pytest.raises(LogDownError, match="Raise its maxmemory"):
        log.append([b"1", b"2"])
    server.client.config_set("maxmemory", 0)
    assert log.append([b"3"]) == 1


@pytest.mark.parametrize(
    ("setting", "cause"), [("maxmemory", "it is full"), ("min-replicas-to-write", "NOREPLICAS")]
)
def test_a_replica_starts_on_a_server_that_takes_no_writes_and_says_so(
    server, logs, tmp_path, setting, cause
):
    model, first = make_bundle(tmp_path / "models").parent, logs()
    first.append([REMOVE_B])
    compact(first, model)
    server.client.config_set(setting, 1)
    with closing(Registry(Settings(model.parent, server.url))) as registry:
        assert registry.current("tiny").predictor.graph.find("b") is None
        log = registry.slot("tiny").log
        assert cause in eventually(log.trouble)
        server.client.config_set(setting, 0)
        eventually(lambda: not log.trouble(), 4)
        assert log.append([b"{}"]) == 2
    assert not server.client.keys("*probe")


def test_a_snapshot_that_does_not_fit_leaves_room_for_writes(server, logs):
    log = logs()
    log.append([b"1"])
    server.client.config_set("maxmemory", server.client.info("memory")["used_memory"] + (4 << 20))
    with pytest.raises(LogDownError, match="it is full"):
        log.save_snapshot(1, (os.urandom(1 << 20) for _ in range(8)))
    assert not server.client.keys("*staged*")
    assert log.append([b"2"]) == 2


def test_a_snapshot_that_is_replaced_while_it_is_read_is_not_mixed(logs, monkeypatch):
    logs().append([b"1"])
    log, execute, asked = logs(follow=False), redis.client.Pipeline.execute, count()
    old, new = ([letter * (1 << 20)] * 2 for letter in (b"o", b"n"))
    log.save_snapshot(1, old)

    def replace_and_execute(pipeline):
        if threading.current_thread() is threading.main_thread() and next(asked) == 1:
            log.save_snapshot(1, new)
        return execute(pipeline)

    monkeypatch.setattr(redis.client.Pipeline, "execute", replace_and_execute)
    assert [line[:1] for line in log.snapshot()] == [b"n", b"n"]


def test_an_export_from_the_wrong_database_or_prefix_is_refused(server, logs, tmp_path):
    make_bundle(tmp_path / "models")
    logs().append([REMOVE_B])
    for mistake in ("/1", "?prefix=other"):
        with pytest.raises(InputError, match="found no log of tiny"):
            open_current(tmp_path / "models", server.url + mistake, exporting=True)
    assert open_current(tmp_path / "models", server.url, exporting=True).graph.find("b") is None


def test_a_replica_that_lacks_a_version_does_not_undo_its_promotion(server, logs, tmp_path):
    ahead = make_bundle(tmp_path / "ahead", validation_score=0.8).parent
    behind = shutil.copytree(ahead, tmp_path / "behind/tiny")
    slots = [Slot(model, Settings(model.parent, server.url), logs()) for model in (ahead, behind)]
    slots[0].refresh()
    make_bundle(ahead.parent, validation_score=0.1)
    select(ahead, slots[0].store, "promote")
    for slot in slots * 2:
        slot.refresh()
    assert [slot.serving().predictor.version for slot in slots] == [2, 1]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_checks_the_certificate_and_takes_a_user(tmp_path, monkeypatch):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-key-file", key, "--tls-cert-file", certificate]
    with log_server(tmp_path / "redis", *tls, "--tls-auth-clients", "no", password=uuid4().hex) as server:
        rules = ["on", ">p@ss/word", "~onehop:*", "+@all", "-@dangerous", "+config|get"]
        server.client.execute_command("ACL", "SETUSER", "shop", *rules)
        url, trust = f"rediss://shop@127.0.0.1:{port}", f"?ssl_ca_certs={certificate}"
        monkeypatch.setenv("ONEHOP_STATE_PASSWORD", "mistaken")
        for state, cause in ((url, "CERTIFICATE_VERIFY_FAILED"), (url + trust, "invalid username-password")):
            with pytest.raises(LogDownError, match=cause) as caught:
                open_store(state, "tiny").open_log()
            assert "mistaken" not in str(caught.value)
        with closing(open_store(url.replace("@", ":p%40ss%2Fword@") + trust, "tiny").open_log()) as log:
            log.append([REMOVE_B])
            with log.compaction_lock(wait=False):
                compact(log, make_bundle(tmp_path / "models").parent)
            assert log.read(0) == (1, [])


@pytest.mark.parametrize(
    "url",
    [
        "redis://:sesame/1@127.0.0.1",
        "redis://user:12/sesame@127.0.0.1",
        "redis://sesame:12?prefix=@127.0.0.1",
        "redis://sesame:12#@127.0.0.1",
        "redis://:sesame@127.0.0.1:port",
        "redis:/:sesame@127.0.0.1",
        "redis://:sesame@",
        "valkey://:sesame@127.0.0.1",
        "redis://127.0.0.1?password=sesame",
        "redis://127.0.0.1?timeout=sesame",
        "redis://127.0.0.1?ssl_keyfile=sesame",
        '"redis://:sesame@127.0.0.1"',
        "user:sesame@127.0.0.1:6379",
        "sesame:6379/0",
        Path("redis://:sesame@127.0.0.1"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match=r"--state: found .* expected") as caught:
        locate(url)
    assert "sesame" not in str(caught.value)


def test_a_password_is_not_taken_as_an_argument_or_shown(server, tmp_path):
    url = server.url.replace("//", "//:sesame@")
    run = onehop(tmp_path, "models", "--state", url)
    assert (run.returncode, "ONEHOP_STATE_PASSWORD" in run.stderr) == (1, True)
    assert "sesame" not in f"{run.stderr} {Settings(state=url)} {locate(url)} {locate(url)!r}"
