import json
import os
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apsw
import pytest

from tests.support.history import install
from tests.support.machines import COMMAND, eventually


@pytest.mark.fresh_python
def test_status_doctor_and_down_never_start_the_daemon(machine):
    assert machine.json("status", status=1) == {"running": False}
    machine.run("doctor")
    machine.run("down")
    assert machine.pid is None


@pytest.mark.fresh_python
def test_commands_that_start_it_at_once_share_one_daemon(machine):
    with ThreadPoolExecutor() as pool:
        list(pool.map(machine.add, ["One", "Two", "Three"]))
    assert machine.titles() == ["One", "Three", "Two"]
    assert f"already running (pid {machine.pid})" in machine.run("serve", status=1).stderr


def test_status_has_the_documented_keys_and_a_private_socket(machine):
    machine.add("Use pnpm")
    status = machine.json("status")
    assert status.keys() >= {"running", "pid", "socket", "device", "digest", "peers", "matcher", "errors", "runs"}
    assert (status["pid"], status["device"]["name"], status["lessons"]["active"]) == (machine.pid, "laptop", 1)
    assert stat.S_IMODE(Path(status["socket"]).parent.stat().st_mode) == 0o700


@pytest.mark.fresh_python
def test_a_signal_stops_it_cleanly_and_a_kill_loses_nothing(machine):
    machine.add("One")
    socket = Path(machine.json("status")["socket"])
    machine.kill(signal.SIGTERM)
    assert not socket.exists()
    machine.add("Two")
    machine.kill()
    assert machine.titles() == ["One", "Two"]


@pytest.mark.fresh_python
def test_up_learns_and_a_second_run_changes_nothing(machine):
    install("codex-0.177.3", machine.home)
    assert "Use pnpm, never npm" in machine.run("up", "--offline").stdout
    digest = machine.json("status")["digest"]
    assert machine.json("run")["outcome"] == "nothing"
    assert machine.json("run", "--dry-run") == []
    assert machine.json("status")["digest"] == digest


def test_up_without_history_says_where_it_looked_and_points_to_the_demo(machine):
    printed = machine.run("up", "--offline").stdout
    assert all(text in printed for text in ("~/.claude", "~/.codex", "opencode", "reflectd demo"))


def test_a_run_that_cannot_read_a_path_fails_by_name_and_reads_the_rest(machine):
    folder = install("claude-code-2.1.140", machine.home)
    assert "nowhere.jsonl" in machine.run("run", folder, "nowhere.jsonl", status=1).stderr
    assert "Use pnpm, never npm" in machine.titles()
    assert machine.json("status")["runs"][0]["outcome"] == "failed"


def test_the_scheduler_runs_what_is_overdue_at_start(machines):
    machine = machines(schedule={"enabled": True})
    machine.run("list")
    done = {("lifecycle", "ok"), ("run", "nothing")}
    eventually(lambda: {(run["job"], run["outcome"]) for run in machine.json("status")["runs"]} >= done)
    assert machine.json("status")["next_runs"].keys() >= {"lifecycle", "run"}


def test_changed_settings_apply_without_a_restart_and_broken_ones_are_named(machine):
    machine.run("list")
    pid = machine.pid
    machine.configure(core={"useful_bonus": 20})
    assert (machine.json("policy")["useful_bonus"], machine.pid) == (20, pid)
    machine.configure(sync={"port": "high"})
    assert "sync.port cannot be 'high'" in machine.run("list", status=1).stderr
    assert "sync.port" in machine.run("status").stdout
    machine.run("down")
    assert "sync.port cannot be 'high'" in machine.run("list", status=1).stderr


def test_another_settings_file_is_not_silently_ignored(machine):
    machine.run("list")
    (machine.home / "other.toml").write_text("")
    assert "reflectd down" in machine.run("list", "--config", "other.toml", status=1).stderr
    assert "other.toml. Run `reflectd down`" in machine.run("status", "--config", "other.toml").stderr
    assert "other.toml. Run `reflectd down`" in machine.run("doctor", "--config", "other.toml", status=1).stdout
    assert not machine.run("status", "--config", machine.data / "reflectd.toml").stderr


def test_doctor_shows_a_policy_mismatch(machines):
    machine = machines(core={"useful_bonus": 20})
    machine.run("policy", "set", "useful_bonus", "5")
    failed = [each for each in machine.json("doctor", status=1)["findings"] if not each["ok"]]
    assert [each["check"] for each in failed] == ["policy"]


def test_rebuild_recreates_the_projections_with_and_without_a_daemon(machine):
    machine.run("rate", machine.add("Use pnpm"), "useful")
    before = machine.json("list")
    machine.run("down")
    connection = apsw.Connection(str(machine.data / "reflectd.db"))
    connection.execute("DELETE FROM lessons; DELETE FROM events")
    connection.close()
    for _ in range(2):
        machine.run("doctor", "--rebuild")
        assert machine.json("list") == machine.json("search", "pnpm") == before


def test_the_demo_leaves_the_persons_home_alone(machine):
    before = set(machine.home.rglob("*"))
    assert "1 command stopped: 1 heeded" in machine.run("demo").stdout
    assert set(machine.home.rglob("*")) == before


def test_bad_usage_exits_2_with_the_nearest_command(machine):
    assert "Did you mean search?" in machine.run("serach", status=2).stderr
    assert json.loads(machine.run("down", "--json").stdout)["running"] is False


def test_doctor_names_a_key_that_cannot_be_read(machine):
    (machine.data / "device.key").write_text("rubbish")
    assert "device.key cannot be read" in machine.run("doctor", status=1).stdout


def test_up_shows_what_it_learned_from_memory_files_alone(machine):
    memory = machine.home / ".claude/projects/-src-app/memory"
    memory.mkdir(parents=True)
    (memory / "commits.md").write_text("---\nname: Commits\ntype: feedback\n---\nNever put emoji in commit messages.\n")
    assert "Read 1 memory file" in machine.run("up", "--offline").stdout


def test_backing_out_of_the_first_question_leaves_no_daemon_to_read_everything(machine):
    install("claude-code-2.1.140", machine.home)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\x04")  # Ctrl-D
    streams = {"stdin": terminal, "stdout": terminal, "stderr": subprocess.PIPE}
    done = subprocess.run([COMMAND, "up", "--offline"], env=machine.environment, text=True, **streams)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, "Aborted" in done.stderr, machine.pid) == (1, True, None)
