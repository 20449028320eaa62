"""The two service managers that can start the daemon at login.

Both restart it after a crash or a kill. Neither does after `reflectd down`, or after a refusal (another daemon holds
the lock, the settings are broken) that trying again would not cure. A refusal and an uncaught exception would both
exit with 1, so each manager gives `serve` another status to refuse with.

Anyone may read a service's file, so it holds no key and no proxy. `serve --service` gets those from a private file.
"""

import os
import plistlib
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol
from xml.parsers.expat import ExpatError

from reflectd.cli.client.launcher import wait_for
from reflectd.cli.setup.command_line import Invocation
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.tokens import stored_tokens

COMMAND_S = 60.0
# launchd unloads a service in the background, and gives its process 20 s to end.
UNLOAD_S = 25.0
UNLOAD_POLL_S = 0.2


def _by_hand() -> str:
    line = f"@reboot {Invocation.current().shell('up')}"  # cron has neither the person's PATH nor their variables
    return f"Agents start the daemon when they need it. To have it from boot, add `{line}` to your crontab."


class Manager(Protocol):
    name: str
    file: Path
    logs: str  # where to read why it did not start

    def definition(self, program: Sequence[str], environment: Mapping[str, str]) -> bytes: ...
    def is_current(self, program: Sequence[str]) -> bool:
        """Whether the file is what `definition` gives now. Its variables, which differ by shell, do not count."""

    def provides(self, variable: str) -> bool:
        """Whether the person has given the service this variable by hand."""

    def is_active(self) -> bool: ...
    def enable(self) -> None: ...
    def start(self) -> None: ...
    def disable(self) -> None: ...
    def forget(self) -> None: ...
    def advice(self) -> list[str]: ...


def _attempt(*command: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=COMMAND_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _complaint(done: "subprocess.CompletedProcess[str]") -> str:
    return " ".join(done.stderr.split()).rstrip(".") or f"exit status {done.returncode}"


def _run(*command: str) -> None:
    if (done := _attempt(*command)).returncode:
        raise ReflectdError(f"`{' '.join(command)}` failed: {_complaint(done)}. Correct that, then try again.")


def _serve(refusal_status: int) -> list[str]:
    return ["serve", "--service", f"--refusal-status={refusal_status}"]


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(special, escaped)
    return f'"{word}"'


class Systemd:
    name = "systemd"
    unit = "reflectd.service"
    logs = "`journalctl --user -u reflectd`"

    def __init__(self, paths: Paths) -> None:
        self.file = paths.xdg("XDG_CONFIG_HOME", ".config") / "systemd/user" / self.unit
        self._secrets = paths.config / "service.env"

    def definition(self, program: Sequence[str], environment: Mapping[str, str]) -> bytes:
        command = [_quoted(program[0]), *program[1:], *_serve(os.EX_CONFIG)]
        lines = [
            "# Written by `reflectd service install`. For changes that last, use `systemctl --user edit reflectd`.",
            "[Unit]",
            "Description=reflectd, a memory for coding agents",
            "StartLimitIntervalSec=300",
            "StartLimitBurst=5",
            "",
            "[Service]",
            f"ExecStart={' '.join(command)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            f"EnvironmentFile=-{str(self._secrets).replace('%', '%%')}",
            "Restart=on-failure",
            "RestartSec=5",
            f"RestartPreventExitStatus={os.EX_CONFIG}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def is_current(self, program: Sequence[str]) -> bool:
        lines = [line for line in self.file.read_bytes().splitlines() if not line.startswith(b"Environment=")]
        return lines == self.definition(program, {}).splitlines()

    def provides(self, variable: str) -> bool:
        return variable in stored_tokens(self._secrets)

    def is_active(self) -> bool:
        return not _attempt("systemctl", "--user", "is-active", self.unit).returncode

    def enable(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.unit)

    def start(self) -> None:
        _attempt("systemctl", "--user", "reset-failed", self.unit)
        _run("systemctl", "--user", "restart", self.unit)

    def disable(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.unit)

    def forget(self) -> None:
        _run("systemctl", "--user", "daemon-reload")

    def advice(self) -> list[str]:
        if _is_headless() and not _lingers():
            return ["It will stop when you log out. `loginctl enable-linger` keeps it running, from boot on."]
        return []


def _is_headless() -> bool:
    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(os.environ.get("SSH_CONNECTION")) or not has_screen


def _lingers() -> bool:
    return _attempt("loginctl", "show-user", str(os.getuid()), "--property=Linger").stdout.strip().endswith("yes")


class Launchd:
    name = "launchd"
    label = "reflectd.daemon"

    def __init__(self, paths: Paths) -> None:
        self.file = paths.home / "Library/LaunchAgents" / f"{self.label}.plist"
        self.logs = str(paths.startup_log)
        # The first exists only while the person is logged in at the screen. The second does over ssh too.
        self._domains = (f"gui/{os.getuid()}", f"user/{os.getuid()}")

    def definition(self, program: Sequence[str], environment: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.label,
                # It keeps its own log, which is rotated; launchd's copy of stderr would grow for ever.
                "ProgramArguments": [*program, *_serve(0), "--background"],
                "EnvironmentVariables": dict(environment),
                "LimitLoadToSessionType": ["Aqua", "Background"],  # one for each domain
                "RunAtLoad": True,
                # Restarts after every ending but exit status 0. launchd can exempt no other status.
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": 30,  # it never gives up, and each failed start adds to the log
                "StandardErrorPath": self.logs,
            }
        )

    def is_current(self, program: Sequence[str]) -> bool:
        try:
            installed = plistlib.loads(self.file.read_bytes())
            return plistlib.dumps(installed | {"EnvironmentVariables": {}}) == self.definition(program, {})
        except (ValueError, TypeError, ExpatError):
            return False

    def provides(self, variable: str) -> bool:
        return False  # what `launchctl setenv` gave is gone after a reboot

    def is_active(self) -> bool:
        return any("state = running" in _attempt("launchctl", "print", each).stdout for each in self._services())

    def enable(self) -> None:
        _run("launchctl", "enable", f"{self._domain()}/{self.label}")

    def start(self) -> None:
        self.disable()  # launchd reads the file only as it loads it
        command = ("launchctl", "bootstrap", self._domain(), str(self.file))
        # For some seconds after a bootout, launchd may still refuse the label.
        if not wait_for(lambda: not _attempt(*command).returncode, UNLOAD_S, UNLOAD_POLL_S):
            _run(*command)

    def disable(self) -> None:
        for service in filter(_is_loaded, self._services()):
            _boot_out(service)

    def forget(self) -> None:
        """launchd keeps nothing of a service that was booted out."""

    def advice(self) -> list[str]:
        if _is_loaded(self._domains[0]):
            return []
        return [f"You are not logged in at this Mac's screen, so a reboot may not start the service. {_by_hand()}"]

    def _domain(self) -> str:
        graphical, background = self._domains
        return graphical if _is_loaded(graphical) else background

    def _services(self) -> list[str]:
        return [f"{domain}/{self.label}" for domain in self._domains]


def _is_loaded(target: str) -> bool:
    return not _attempt("launchctl", "print", target).returncode


def _boot_out(service: str) -> None:
    done = _attempt("launchctl", "bootout", service)  # reports a failure even if the service is only slow to end
    if not wait_for(lambda: not _is_loaded(service), UNLOAD_S, UNLOAD_POLL_S):
        raise ReflectdError(f"`launchctl bootout {service}` left it loaded: {_complaint(done)}. Try again.")


def find_manager(paths: Paths) -> Manager:
    if shutil.which("launchctl"):
        return Launchd(paths)
    if not shutil.which("systemctl"):
        raise ReflectdError(f"This machine has neither systemd nor launchd. {_by_hand()}")
    if (done := _attempt("systemctl", "--user", "show-environment")).returncode:
        raise ReflectdError(f"systemd is not running for this user ({_complaint(done)}). {_by_hand()}")
    return Systemd(paths)


def installed_manager(paths: Paths) -> Manager | None:
    """The one whose file is there, whether or not it runs on this machine."""
    managers: list[Manager] = [Systemd(paths), Launchd(paths)]
    return next((manager for manager in managers if manager.file.exists()), None)
