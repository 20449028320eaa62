"""A stand-in for systemctl, loginctl and launchctl."""

import sys

UNIT = ".config/systemd/user/reflectd.service"

# It runs what the service's file says, with that environment alone, and notes the process in `loaded` beside itself.
# As reported of launchd: there is no gui domain when HEADLESS, and the first bootstrap after a bootout fails.
FAKE = f"""#!{sys.executable} -IS
import os, pathlib, plistlib, shlex, signal, subprocess, sys
home, words = pathlib.Path.home(), sys.argv[1:]
loaded, unloading = (pathlib.Path(sys.argv[0]).with_name(name) for name in ("loaded", "unloading"))
pid, domain = loaded.read_text().split() if loaded.exists() else (None, None)
if os.environ.get("REFUSE") in words:
    sys.exit("Failed to connect to bus")
if os.environ.get("HEADLESS") and words[1].startswith("gui/"):
    sys.exit("125: Domain does not support specified action")
if "bootstrap" in words and (pid or unloading.exists()):
    unloading.unlink(missing_ok=True)
    sys.exit("Bootstrap failed: 5: Input/output error")
if "restart" in words or "bootstrap" in words:
    if "restart" in words:
        lines = [line.replace("%%", "%").partition("=") for line in (home / "{UNIT}").read_text().splitlines()]
        command = next(shlex.split(value) for key, _, value in lines if key == "ExecStart")
        variables = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    else:
        agent = plistlib.loads(pathlib.Path(words[-1]).read_bytes())
        command, variables = agent["ProgramArguments"], agent["EnvironmentVariables"]
        if words[1].startswith("user/") and "Background" not in agent.get("LimitLoadToSessionType", []):
            sys.exit("Service cannot load in requested session")
    quiet = subprocess.DEVNULL
    daemon = subprocess.Popen(command, env=variables | dict(HOME=home), stdout=quiet, stderr=quiet)
    loaded.write_text(f"{{daemon.pid}} {{words[1]}}")
elif "disable" in words or "bootout" in words:
    loaded.unlink()
    unloading.touch()
    try:
        os.kill(int(pid), signal.SIGTERM)
    except ProcessLookupError:
        pass
elif "is-active" in words or "print" in words and "reflectd" in words[1]:
    if not pid or "print" in words and not words[1].startswith(domain):
        sys.exit("Could not find service")
    print("state = running")
elif "show-user" in words:
    print("Linger=" + os.environ.get("LINGER", "no"))
"""


def provide(machine, *programs):
    """The machine's own programs are out of reach. Gives a function for the process id of the service."""
    directory = machine.home / '100% "fake" bin'
    directory.mkdir()
    for name in programs:
        (directory / name).write_text(FAKE)
        (directory / name).chmod(0o755)
    machine.environment["PATH"] = str(directory)
    return lambda: int((directory / "loaded").read_text().split()[0])
