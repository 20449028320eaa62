"""The two service managers that can start the daemon at login.

Both restart it after a crash only. An orderly exit is `reflectd down`, or a refusal (another daemon holds the
lock, the settings are broken) that trying again would not cure.
"""

import os
import plistlib
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths

COMMAND_S = 60.0

_BY_HAND = "Agents start the daemon when they need it. To have it from boot, add `@reboot reflectd up` to your crontab."


class Manager(Protocol):
    name: str
    file: Path
    logs: str  # where to read why it did not start

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes: ...
    def is_active(self) -> bool: ...
    def enable(self) -> None: ...
    def start(self) -> None: ...
    def disable(self) -> None: ...
    def forget(self) -> None: ...
    def advice(self, secret: str) -> list[str]: ...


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

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        lines = [
            "# Written by `reflectd service install`. For changes that last, use `systemctl --user edit reflectd`.",
            "[Unit]",
            "Description=reflectd, a memory for coding agents",
            "StartLimitIntervalSec=300",
            "StartLimitBurst=5",
            "",
            "[Service]",
            f"ExecStart={' '.join([_quoted(command[0]), *command[1:]])}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            f"EnvironmentFile=-{str(self._secrets).replace('%', '%%')}",
            "Restart=on-failure",
            "RestartSec=5",
            "RestartPreventExitStatus=1 2",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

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

    def advice(self, secret: str) -> list[str]:
        notes = []
        if _is_headless() and not _lingers():
            notes.append("It will stop when you log out. `loginctl enable-linger` keeps it running, from boot on.")
        if secret and not self._secrets.exists():
            notes.append(f"The service cannot see your {secret}. Put {secret}=... in {self._secrets}, mode 600.")
        return notes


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
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{self.label}"

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.label,
                # It keeps its own log, which is rotated; launchd's copy of stderr would grow for ever.
                "ProgramArguments": [*command, "--background"],
                "EnvironmentVariables": dict(environment),
                "RunAtLoad": True,
                "KeepAlive": {"Crashed": True},
                "StandardErrorPath": self.logs,
            }
        )

    def is_active(self) -> bool:
        return "state = running" in _attempt("launchctl", "print", self._service).stdout

    def enable(self) -> None:
        _run("launchctl", "enable", self._service)

    def start(self) -> None:
        self.disable()  # launchd reads the file only as it loads it
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def disable(self) -> None:
        if not _attempt("launchctl", "print", self._service).returncode:
            _run("launchctl", "bootout", self._service)

    def forget(self) -> None:
        """launchd keeps nothing of a service that was booted out."""

    def advice(self, secret: str) -> list[str]:
        return (
            [f"The service cannot see your {secret}. Pass it with `launchctl setenv {secret} ...`."] if secret else []
        )


def find_manager(paths: Paths) -> Manager:
    if shutil.which("launchctl"):
        return Launchd(paths)
    if not shutil.which("systemctl"):
        raise ReflectdError(f"This machine has neither systemd nor launchd. {_BY_HAND}")
    if (done := _attempt("systemctl", "--user", "show-environment")).returncode:
        raise ReflectdError(f"systemd is not running for this user ({_complaint(done)}). {_BY_HAND}")
    return Systemd(paths)


def installed_file(paths: Paths) -> Path | None:
    return next((file for file in (Systemd(paths).file, Launchd(paths).file) if file.exists()), None)
