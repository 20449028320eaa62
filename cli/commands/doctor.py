"""Finding out what is wrong, and what to do about it."""

from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING

import click

from reflectd.cli.agents import port_url
from reflectd.cli.client.rpc import DaemonDown, ask, request
from reflectd.cli.commands.doctor_checks import finding, settings_mismatch
from reflectd.cli.commands.service import service_findings
from reflectd.cli.options import json_option
from reflectd.cli.setup import detection
from reflectd.cli.views.output import counted, emit, plain, say, styled, tilde
from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths
from reflectd.config.settings import LoadedSettings

if TYPE_CHECKING:
    from reflectd.config.replies.status import FindingJson


@click.command()
@click.option(
    "--rebuild",
    is_flag=True,
    help="First rebuild the lessons and search indexes from the log of changes, "
    "and remove secrets from stored conversation excerpts.",
)
@json_option
def doctor(rebuild: bool, as_json: bool) -> None:
    """Check the settings, the database, the network and the agents, and say what to do."""
    from reflectd.daemon.maintenance import offline_doctor

    paths = Paths.from_environment()
    try:
        loaded = load_settings(paths)
        findings = [finding("settings", False, warning) for warning in loaded.warnings]
        findings = findings or [finding("settings", True, loaded.file or "There is no file, so the defaults apply.")]
    except ReflectdError as error:
        if rebuild:
            raise
        loaded, findings = LoadedSettings(), [finding("settings", False, str(error))]
    if rebuild:
        try:
            lessons = request(routes.HEALTH_REBUILD, {}, None)
        except DaemonDown:
            lessons = offline_doctor.rebuild(paths, loaded)
        findings.append(finding("rebuild", True, f"Rebuilt {counted(lessons, 'lesson')} from the records."))
    findings += [*offline_doctor.examine(paths, loaded), *_daemon_findings()]
    findings += [*service_findings(paths, loaded.settings.model.api_key_env), *_agent_findings(paths, loaded)]
    is_well = all(each["ok"] for each in findings)
    emit({"ok": is_well, "findings": findings}, as_json, lambda _: _print_findings(findings))
    sys.exit(0 if is_well else 1)


def _daemon_findings() -> list[FindingJson]:
    try:
        hello = ask(routes.PROCESS_HELLO)
        mismatch = settings_mismatch(hello["settings"])
        return [
            finding("daemon", not mismatch, mismatch or f"Running as pid {hello['pid']}."),
            *ask(routes.HEALTH_CHECK),
        ]
    except DaemonDown:
        return [finding("daemon", True, "Not running, so the network was not checked. `reflectd up` starts it.")]
    except ReflectdError as error:
        return [finding("daemon", False, str(error))]


def _agent_findings(paths: Paths, loaded: LoadedSettings) -> list[FindingJson]:
    from reflectd.cli.setup.installer import Installer
    from reflectd.cli.setup.remote_port import port_problem

    installer = Installer(paths, loaded.settings.core)
    findings = [installer.check(host) for host in detection.installed(paths)]
    if url := port_url() or installer.setup_context.receipts.remote:
        problem = port_problem(url)
        return [*findings, finding("remote", not problem, problem or f"Agents here use the daemon at {url}.")]
    for host, folder in detection.unread_profiles(paths):
        remedy = f"`{host.folder[0]}={shlex.quote(str(folder))} reflectd setup {host.id}` connects it."
        findings.append(finding(host.id, True, f"{tilde(folder)} looks like another profile, and is not read.", remedy))
    return findings


def _mark(each: FindingJson) -> str:
    if not each["ok"]:
        return styled("✗", "red")
    return styled("!", "yellow") if each["remedy"] else styled("✓", "green")


def _print_findings(findings: list[FindingJson]) -> None:
    for each in findings:
        say(_mark(each), f" {each['check']:<13}", plain(each["what"]))
        if each["remedy"]:
            say(" " * 15, styled(each["remedy"], "yellow"))
