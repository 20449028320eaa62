import plistlib
import sys
from pathlib import Path

import pytest

from tests.support.machines import COMMAND

UNIT = ".config/systemd/user/reflectd.service"

# Stands in for systemctl, loginctl and launchctl. It runs what the service's file says, with that environment alone.
FAKE = f"""#!{sys.executable}
import os, pathlib, plistlib, shlex, subprocess, sys
home, words = pathlib.Path.home(), sys.argv[1:]
if os.environ.get("REFUSE") in words:
    sys.exit("Failed to connect to bus")
loaded = home / "loaded"
if "restart" in words or "bootstrap" in words:
    if "restart" in words:
        lines = [line.replace("%%", "%").partition("=") for line in (home / "{UNIT}").read_text().splitlines()]
        command = next(shlex.split(value) for key, _, value in lines if key == "ExecStart")
        variables = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    else:
        agent = plistlib.loads(pathlib.Path(words[-1]).read_bytes())
        command, variables = agent["ProgramArguments"], agent["EnvironmentVariables"]
    quiet = subprocess.DEVNULL
    loaded.write_text(str(subprocess.Popen(command, env=variables | dict(HOME=home), stdout=quiet, stderr=quiet).pid))
elif "disable" in words or "bootout" in words:
    subprocess.run([{COMMAND!r}, "down"])
    loaded.unlink()
elif "is-active" in words or "print" in words:
    print("state = running")
    sys.exit(not loaded.exists())
elif "show-user" in words:
    print("Linger=" + os.environ.get("LINGER", "no"))
"""


def provide(machine, *programs):
    """The machine's own programs are out of reach."""
    directory = machine.home / '100% "fake" bin'
    directory.mkdir()
    for name in programs:
        (directory / name).write_text(FAKE)
        (directory / name).chmod(0o755)
    machine.environment["PATH"] = str(directory)


@pytest.mark.parametrize("programs", [("systemctl", "loginctl"), ("launchctl",)])
def test_the_service_takes_over_can_be_repeated_and_is_removed(machine, programs):
    provide(machine, *programs)
    machine.add("Use pnpm")
    former = machine.pid
    file = Path(machine.json("service", "install")["file"])
    managed = int((machine.home / "loaded").read_text())
    assert former != machine.pid == managed
    assert machine.titles() == ["Use pnpm"]
    machine.run("service", "install")
    assert machine.pid == managed
    if file.suffix == ".plist":
        assert plistlib.loads(file.read_bytes())["KeepAlive"] == {"Crashed": True}
    else:
        refusal = machine.run("serve", status=None).returncode
        assert f"Restart=on-failure\nRestartSec=5\nRestartPreventExitStatus={refusal} " in file.read_text()
    assert machine.json("service", "remove")["removed"]
    assert not file.exists() and machine.pid is None
    assert not machine.json("service", "remove")["removed"]


def test_linger_is_advised_only_on_a_headless_machine_without_it(machines):
    machine = machines(model={"api_key_env": "MY_KEY"})
    provide(machine, "systemctl", "loginctl")
    printed = machine.run("service", "install", MY_KEY="sk-private").stdout
    assert "enable-linger" in printed and "MY_KEY=..." in printed
    assert "sk-private" not in (machine.home / UNIT).read_text()
    assert "enable-linger" not in machine.run("service", "install", LINGER="yes").stdout
    assert "enable-linger" not in machine.run("service", "install", DISPLAY=":0").stdout


@pytest.mark.parametrize("programs", [(), ("systemctl",)])
def test_without_systemd_it_says_what_to_do_and_writes_nothing(machine, programs):
    provide(machine, *programs)
    assert "@reboot" in machine.run("service", "install", status=1, REFUSE="show-environment").stderr
    assert not (machine.home / UNIT).exists()


def test_a_failed_start_leaves_a_daemon_running(machine):
    provide(machine, "systemctl")
    machine.add("Use pnpm")
    assert "Failed to connect" in machine.run("service", "install", status=1, REFUSE="restart").stderr
    assert machine.json("status")["running"]
