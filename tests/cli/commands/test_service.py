import plistlib
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from reflectd.cli.setup.service_managers import Launchd, Systemd
from reflectd.config.paths import Paths
from tests.support.machines import COMMAND, eventually
from tests.support.service_managers import UNIT, provide

SECRETS = {"MY_KEY": "sk-private", "https_proxy": "http://me:private@127.0.0.1:9"}


def service_finding(machine):
    return next(each for each in machine.json("doctor", status=None)["findings"] if each["check"] == "service")


@pytest.mark.parametrize(("program", "headless"), [("systemctl", ""), ("launchctl", ""), ("launchctl", "1")])
def test_the_service_takes_over_can_be_repeated_and_is_removed(machine, program, headless):
    managed = provide(machine, program)
    machine.environment["HEADLESS"] = headless
    machine.add("Use pnpm")
    former = machine.pid
    installed = machine.json("service", "install")
    first = managed()
    assert former != machine.pid == first
    assert any("@reboot" in note for note in installed["notes"]) == bool(headless)
    machine.run("service", "install")
    assert machine.pid == first
    machine.run("service", "install", no_proxy="localhost")
    assert first != machine.pid == managed()
    assert machine.json("service", "remove")["removed"]
    assert not Path(installed["file"]).exists()
    eventually(lambda: machine.pid is None)
    assert not machine.json("service", "remove")["removed"]


def systemd_rule(definition):
    """The service's command, and whether an exit status has it restarted."""
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", definition.decode()))
    assert unit["Restart"] == "on-failure"
    final = [0, *map(int, unit["RestartPreventExitStatus"].split())]
    return shlex.split(unit["ExecStart"]), lambda status: status not in final


def launchd_rule(definition):
    agent = plistlib.loads(definition)
    assert agent["KeepAlive"] == {"SuccessfulExit": False}
    return agent["ProgramArguments"], lambda status: status != 0


@pytest.mark.parametrize(("manager", "rule"), [(Systemd, systemd_rule), (Launchd, launchd_rule)])
def test_an_uncaught_exception_is_restarted_and_a_refusal_is_not(machine, manager, rule):
    command, is_restarted = rule(manager(Paths.from_environment()).definition([COMMAND], {}))
    (library := machine.home / "library").mkdir()
    (library / "aiohttp.py").write_text("raise RuntimeError('half upgraded')")
    damaged = machine.environment | {"PYTHONPATH": str(library)}
    crash = subprocess.run(command, env=damaged, capture_output=True, text=True)
    assert "RuntimeError" in crash.stderr and is_restarted(crash.returncode)
    machine.configure(sync={"port": "many"})
    refusal = machine.run(*command[1:], status=None)
    assert "sync.port" in refusal.stderr and not is_restarted(refusal.returncode)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    program = tmp_path / "100% odd" / "reflectd"
    program.parent.mkdir()
    program.symlink_to(COMMAND)
    unit = tmp_path / "reflectd.service"
    unit.write_bytes(Systemd(Paths.from_environment()).definition([str(program)], {"PATH": '/a "b"/100%\\c:/bin'}))
    command = [shutil.which("systemd-analyze"), "--user", "verify", unit]
    variables = {"HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    # It only warns of a line that it ignores.
    assert done.returncode == 0 and "reflectd.service" not in done.stderr, done.stderr


def test_the_service_gets_the_key_and_the_proxy_from_a_private_file(machines):
    machine = machines(model={"api_key_env": "MY_KEY"})
    provide(machine, "launchctl")
    assert "has no MY_KEY" in machine.run("service", "install").stdout
    assert "MY_KEY is set" in service_finding(machine)["remedy"]
    # The daemon's variables show in the program that it runs as a model.
    agent = Path(machine.environment["PATH"], "claude")
    agent.write_text('#!/bin/sh\necho "$MY_KEY $https_proxy" > "$HOME/seen"\nexit 1\n')
    agent.chmod(0o755)
    machine.run("service", "install", **SECRETS)
    # A shell that lacks the key does not take it away.
    assert machine.json("service", "install", https_proxy=SECRETS["https_proxy"])["variables"] == sorted(SECRETS)
    machine.run("setup", "model", "--agent", "claude", "--yes", status=1)
    assert (machine.home / "seen").read_text().split() == list(SECRETS.values())
    (machine.home / "seen").unlink()
    holders = [path for path in machine.home.rglob("*") if path.is_file() and b"private" in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("environment.json", 0o600)]
    assert machine.json("service", "install", CLAUDECODE="1", HTTP_PROXY="http://127.0.0.1:9")["variables"] == [
        "MY_KEY"
    ]
    machine.run("service", "remove")
    assert not machine.files_holding("sk-private")


@pytest.mark.parametrize("program", ["systemctl", "launchctl"])
def test_doctor_finds_an_earlier_releases_service_and_install_repairs_it(machine, program):
    provide(machine, program)
    if program == "systemctl":
        file, text = UNIT, f'[Service]\nExecStart="{COMMAND}" serve\nRestartPreventExitStatus=1 2\n'.encode()
    else:
        agent = {"ProgramArguments": [COMMAND, "serve", "--background"], "KeepAlive": {"Crashed": True}}
        file, text = "Library/LaunchAgents/reflectd.daemon.plist", plistlib.dumps(agent)
    (machine.home / file).parent.mkdir(parents=True)
    (machine.home / file).write_bytes(text)
    assert not (found := service_finding(machine))["ok"] and "service install" in found["remedy"]
    machine.run("service", "install", LANG="C")
    assert (found := service_finding(machine))["ok"] and not found["remedy"]


def test_linger_is_advised_only_on_a_headless_machine_and_a_key_in_service_env_is_not_copied(machines):
    machine = machines(model={"api_key_env": "MY_KEY"})
    provide(machine, "systemctl", "loginctl")
    (machine.data / "service.env").write_text("MY_KEY=by-hand\n")
    printed = machine.run("service", "install", MY_KEY="sk-private").stdout
    assert "enable-linger" in printed and "MY_KEY" not in printed
    assert "enable-linger" not in machine.run("service", "install", LINGER="yes").stdout
    assert "enable-linger" not in machine.run("service", "install", DISPLAY=":0").stdout


@pytest.mark.parametrize("programs", [(), ("systemctl",)])
def test_without_systemd_it_says_what_to_do_and_writes_nothing(machine, programs):
    provide(machine, *programs)
    refusal = machine.run("service", "install", status=1, REFUSE="show-environment").stderr
    assert f"`@reboot /usr/bin/env REFLECTD_HOME={machine.data} {machine.command} up`" in refusal
    assert not (machine.home / UNIT).exists()


def test_a_failed_start_leaves_a_daemon_running(machine):
    provide(machine, "systemctl")
    machine.add("Use pnpm")
    assert "Failed to connect" in machine.run("service", "install", status=1, REFUSE="restart").stderr
    assert machine.json("status")["running"]
