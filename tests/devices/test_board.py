"""The stages of a board, called directly, against a real sshd and the real ONNX Runtime."""

import fcntl
import os
import platform
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from onnx import helper

from edgebench.agent.feeds import Feeds
from edgebench.agent.lock import GATE, HOST_LOCK, try_lock
from edgebench.agent.store import ROOT
from edgebench.devices.connection import connect
from edgebench.devices.deployment import Deployment, Inputs
from edgebench.devices.transports import ssh
from edgebench.errors import Failed, Provisional, Transient
from edgebench.files import read_json
from edgebench.stages.requests import TimeRequest
from edgebench.study.probing import probe_device
from support import networks
from support.link import Link
from support.sshd import SshBoard, free_port, new_key
from support.studies import StudyFolder
from support.waiting import wait_until

SHARDS, SHARD_BYTES = 16, 1_200_000


class Built:
    """An artifact, and a test set of many shards."""

    def __init__(self, study):
        nodes = [helper.make_node("ReduceMax", ["x"], ["y"], axes=[2], keepdims=0)]
        wide = networks.model(nodes, {"x": [1, 3, SHARD_BYTES // 12]}, {"y": [1, 3]})
        networks.save(wide, study.folder / "wide.onnx")
        study.config["models"] = {"wide": {"source": "wide.onnx"}}
        self.artifact = study.results / "wide/onnxruntime/fp32/local/artifact"
        self.inputs = study.results / "_work/models/wide/inputs"
        study.run(*(each.relative_to(study.folder) for each in (self.artifact, self.inputs)))
        self.answers = [batch["x"].max(2) for batch in Feeds(self.inputs / "test").batches()]

    @contextmanager
    def deployed(self, device, facts=None):
        with connect(device.transport.settings(), facts or probe_device(device)) as board:
            inputs = Inputs(board, self.inputs / "test")
            yield Deployment.of_artifact(board, self.artifact, inputs, vars(device))

    def check_answers(self, device):
        with self.deployed(device) as deployment:
            np.testing.assert_array_equal([y["y"] for y in deployment.outputs()], self.answers)

    def time(self, device, file, **more):
        settings = vars(device) | {"facts": probe_device(device)}
        more |= {
            "device": settings,
            "transport": device.transport.settings(),
            "rounds": 2,
            "seconds": 0.05,
        }
        TimeRequest(artifact=self.artifact, timing=file, inputs=self.inputs, **more).run()
        return read_json(file)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(StudyFolder(tmp_path_factory.mktemp("study")))


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture
def board(tmp_path, bytecode):
    with SshBoard(tmp_path / "board") as board:
        # Or every test would compile numpy again.
        board.store.mkdir(parents=True)
        (board.store / "cache").symlink_to(bytecode)
        yield board
        wait_until(lambda: not board.processes(), limit_s=60)  # nothing outlives its connection


@pytest.fixture
def link(board):
    with Link(board.port) as link:
        yield link


def shards_on(board):
    return list(board.store.glob("*/shard.npy"))


def worker_on(board):
    (worker,) = (pid for pid, line in board.processes().items() if "-m edgebench.agent " in line)
    return worker


def is_free(board):
    descriptor = os.open(board.folder, os.O_RDONLY)
    try:
        return try_lock(descriptor)
    finally:
        os.close(descriptor)


def someone_waits_for(file):
    with open("/proc/locks") as locks:  # noqa: PTH123
        return any("->" in line and f":{file.stat().st_ino} " in line for line in locks)


def test_inputs_go_over_once_and_only_the_workdir_is_written(built, board, link, tmp_path):
    (board.workdir / "mine.txt").write_text("the user's")
    before = set(board.folder.rglob("*"))
    device = board.device(port=link.port, cpus=[max(os.sched_getaffinity(0))], threads=None)
    built.check_answers(device)
    assert link.sent > SHARDS * SHARD_BYTES
    link.sent = 0
    built.check_answers(device)
    timing = built.time(device, tmp_path / "timing.json")
    assert link.sent < SHARD_BYTES
    assert (timing["threads"], timing["cpus"], len(timing["rounds"]) >= 2) == (1, device.cpus, True)
    assert all(board.store in new.parents for new in set(board.folder.rglob("*")) - before)
    assert (board.workdir / "mine.txt").read_text() == "the user's"


def test_a_probe_writes_nothing_and_passes_over_what_a_login_prints(board):
    greeting = "printf 'Welcome\\n[{}, 0]\\nno newline'"
    (board.home / "chatty").write_text(f'#!/bin/sh\n{greeting}\nexec "{board.python}" "$@"\n')
    (board.home / "chatty").chmod(0o755)
    facts = probe_device(board.device(python="~/chatty", workdir="~/fresh"))
    assert facts["cores"] >= 1
    assert facts == probe_device(board.device())
    assert [file.name for file in board.home.iterdir()] == ["chatty"]


def test_paths_stay_text_in_the_boards_shell(built, board):
    name = "a b;touch injected'\"`touch injected`$(touch injected)*é"
    (board.home / name).write_text(f'#!/bin/sh\nexec "{board.python}" "$@"\n')
    (board.home / name).chmod(0o755)
    with built.deployed(board.device(python=f"~/{name}", workdir=f"~/{name}.d")):
        assert {file.name for file in board.home.iterdir()} == {name, f"{name}.d"}


def test_a_shard_that_was_cut_short_on_the_board_is_sent_again(built, board):
    built.check_answers(board.device())
    os.truncate(shards_on(board)[0], 1000)
    shards_on(board)[1].unlink()
    built.check_answers(board.device())


def test_a_cut_in_a_transfer_keeps_the_whole_shards_and_no_other(built, board, link):
    link.cut_after = 3.7 * SHARD_BYTES
    with pytest.raises(Transient, match=r"the connection to \S+ was lost"):
        built.check_answers(board.device(port=link.port))
    assert len(shards_on(board)) == 3
    link.sent, link.cut_after = 0, SHARDS * SHARD_BYTES
    built.check_answers(board.device(port=link.port))
    assert link.sent < (SHARDS - 2) * SHARD_BYTES


def test_a_cut_in_a_run_ends_even_a_worker_that_hangs(built, board, link):
    with built.deployed(board.device(port=link.port)) as deployment:
        outputs = deployment.outputs()
        next(outputs)
        os.kill(worker_on(board), signal.SIGSTOP)
        link.cut()
        with pytest.raises(Transient, match="was lost"):
            list(outputs)
    wait_until(lambda: not board.processes() and is_free(board), limit_s=60)


def test_a_power_command_runs_on_the_board_and_dies_with_the_connection(
    built, board, link, tmp_path
):
    on_the_board = f"[ $HOME = {board.home} ] && echo 4.5"
    timing = built.time(board.device(power_command=on_the_board), tmp_path / "timing.json")
    assert timing["usage"]["power_w"] == 4.5

    def cut_once_it_runs():
        wait_until(lambda: "sleep 987 " in board.processes().values(), limit_s=60)
        link.cut()

    threading.Thread(target=cut_once_it_runs).start()
    with pytest.raises(Transient, match="was lost"):
        built.time(board.device(port=link.port, power_command="sleep 987 | cat"), tmp_path / "cut")
    wait_until(lambda: not board.processes(), limit_s=60)


def test_both_ends_give_up_on_a_link_that_falls_silent(built, board, link, monkeypatch):
    monkeypatch.setattr(ssh, "HEARTBEAT_S", 0.1)
    impatient = ["ServerAliveInterval=1", "ServerAliveCountMax=3"]
    with built.deployed(board.device(port=link.port, ssh_options=impatient)) as deployment:
        outputs = deployment.outputs()
        next(outputs)
        pulses = link.sent + 1000
        monkeypatch.setattr(ssh, "PATIENCE_S", 3)
        wait_until(lambda: link.sent > pulses, limit_s=60)
        assert not is_free(board)
        link.plugged.clear()
        with pytest.raises(Transient, match="was lost"):
            list(outputs)
    wait_until(lambda: not board.processes() and is_free(board), limit_s=60)


def test_a_worker_killed_for_memory_is_transient(built, board):
    with built.deployed(board.device()) as deployment:
        outputs = deployment.outputs()
        next(outputs)
        os.kill(worker_on(board), signal.SIGKILL)
        with pytest.raises(Transient, match="lack of memory"):
            list(outputs)


def test_the_lock_and_the_workers_die_with_their_session(built, board):
    with built.deployed(board.device()) as deployment:
        next(deployment.outputs())
        (session,) = (pid for pid, line in board.processes().items() if " -B -c " in line)
        os.kill(worker_on(board), signal.SIGSTOP)
        os.kill(session, signal.SIGKILL)
        wait_until(lambda: not board.processes() and is_free(board), limit_s=60)


def test_another_user_waits_for_the_board_whatever_the_workdir(built, board):
    events = []

    def other_user():
        with built.deployed(board.device(workdir="~/other")):
            events.append("second began")

    with built.deployed(board.device()):
        thread = threading.Thread(target=other_user)
        thread.start()
        wait_until(lambda: someone_waits_for(board.folder) or events, limit_s=60)
        events.append("first ended")
    thread.join()
    assert events == ["first ended", "second began"]


def test_a_board_that_is_a_workflows_host_is_timed_only_between_its_jobs(built, board, tmp_path):
    (board.folder / GATE).touch()
    timing = threading.Thread(target=built.time, args=[board.device(), tmp_path / "timing.json"])
    with (board.folder / HOST_LOCK).open("w") as a_job:
        fcntl.flock(a_job, fcntl.LOCK_SH)
        timing.start()
        wait_until(lambda: someone_waits_for(board.folder / HOST_LOCK) or not timing.is_alive())
        assert timing.is_alive()
    timing.join()
    assert read_json(tmp_path / "timing.json")["rounds"]


def test_a_reading_that_fails_is_no_change_of_the_board(board):
    device = board.device(board="jetson")
    saved = probe_device(device) | {"power_mode": "MAXN"}
    with pytest.raises(Transient, match="its power_mode could not be read"):
        probe_device(device, saved)
    assert probe_device(device, saved | {"host": "another board"})["power_mode"] is None


def test_a_busy_jetson_keeps_the_facts_that_another_job_may_have_changed(board, capsys):
    device = board.device(board="jetson")
    saved = probe_device(device) | {"cores": 99}
    assert probe_device(device, saved)["cores"] != 99
    descriptor = os.open(board.folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert probe_device(device, saved) == saved
    assert "is in use, and its cores reads" in capsys.readouterr().err
    os.close(descriptor)


def test_a_board_that_changed_since_the_probe_is_not_measured(built, board):
    device = board.device()
    facts = probe_device(device) | {"power_mode": "15W"}
    with pytest.raises(Transient, match=r"power_mode is now None, and was 15W"):
        built.deployed(device, facts).__enter__()


def test_cpus_that_the_board_lacks_fail_only_the_timing(built, board, tmp_path):
    built.check_answers(board.device(cpus="4000"))  # a power mode might bring it online
    with pytest.raises(Failed, match=r"`cpus` is \[0, 4000\], and the device offers"):
        built.time(board.device(cpus="0,4000"), tmp_path / "timing.json")


def test_each_refusal_says_what_to_do(board, tmp_path):
    def refusal(**settings):
        with pytest.raises(Transient) as raised:
            probe_device(board.device(**settings))
        return str(raised.value)

    stranger = new_key(tmp_path / "stranger")
    assert "Permission denied" in (wrong_key := refusal(identity=str(stranger)))
    assert "ssh-copy-id" in wrong_key
    assert "name it in `python`" in refusal(python="no-such-python")
    assert "correct `ssh_options`" in refusal(ssh_options=["NoSuchKeyword=1"])
    (board.folder / "known_hosts").write_text(f"board {(tmp_path / 'stranger.pub').read_text()}")
    assert "its host key has changed" in refusal()
    (board.folder / "known_hosts").write_text("")
    assert "check and accept its host key" in refusal()
    assert board.logins() == 1, "only the try with the wrong Python got in"


def test_only_a_costly_refusal_is_passed_on_to_other_jobs(board, tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    monkeypatch.setenv(ssh.FOLDER_VARIABLE, str(shared))
    monkeypatch.setattr(ssh, "sharing_options", lambda config: [])

    def is_passed_on(**settings):
        with pytest.raises(Transient):
            probe_device(board.device(**settings))
        return ssh.recently_down(board.device(**settings).transport) is not None

    assert not is_passed_on(python="no-such-python")
    assert not is_passed_on(port=free_port())
    assert is_passed_on(identity=str(new_key(tmp_path / "stranger")))


@contextmanager
def board_with_disk(folder, size, bytecode):
    """Its workdir is a file system of that size, which only the board sees."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    store = f"$0/{ROOT}/{platform.node()}"
    mount = f'mount -t tmpfs -o size={size:.0f} disk "$0" && mkdir -p "{store}"'
    script = f'{mount} && ln -s "{bytecode}" "{store}/cache" && exec "$@"'
    (folder / "disk").mkdir()
    launcher = ["unshare", "--mount", "sh", "-c", script, folder / "disk"]
    with SshBoard(folder / "board", launcher=launcher) as board:
        board.workdir = folder / "disk"
        yield board


def test_a_small_disk_takes_the_test_set_in_chunks_and_keeps_what_fits(built, tmp_path, bytecode):
    with board_with_disk(tmp_path, 8 * SHARD_BYTES, bytecode) as board, Link(board.port) as link:
        built.check_answers(board.device(port=link.port))
        link.sent = 0
        built.check_answers(board.device(port=link.port))
        assert (SHARDS - 8) * SHARD_BYTES < link.sent < (SHARDS - 3) * SHARD_BYTES


def test_a_full_disk_is_transient_that_names_the_sizes(built, tmp_path, bytecode):
    full = pytest.raises(Transient, match=r"the board's disk is full: .* 1.2 MB are needed")
    with board_with_disk(tmp_path, SHARD_BYTES, bytecode) as board, full:
        built.check_answers(board.device())


def test_a_variant_is_timed_alone_where_its_baseline_does_not_fit(built, tmp_path, bytecode):
    baseline = shutil.copytree(built.artifact, tmp_path / "baseline")
    (baseline / "weights").write_bytes(bytes(20 * SHARD_BYTES))
    with board_with_disk(tmp_path, 12 * SHARD_BYTES, bytecode) as board, pytest.raises(Provisional):
        built.time(board.device(), tmp_path / "timing.json", baseline=baseline)
    assert "the board's disk is full" in read_json(tmp_path / "timing.json")["unpaired"]
