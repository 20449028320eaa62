"""Pairing machines, and keeping them in sync."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.commands.projects import offer_local, projects_to_share
from reflectd.cli.options import json_option, yes_option
from reflectd.cli.views.output import (
    SHORT_ID,
    confirm,
    emit,
    is_interactive,
    plain,
    relative,
    say,
    styled,
    table,
)
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.devices import (
        DepartureJson,
        DeviceJson,
        FormerMemberJson,
        InvitationJson,
        JoinJson,
        PeerJson,
        RevocationJson,
        SyncResultJson,
    )


MAX_TIMEOUT_S = 86_400
_UNPAIRED = "No other machine is paired. `reflectd invite` pairs one."


@click.command()
@yes_option
@json_option
def invite(yes: bool, as_json: bool) -> None:
    """Print the command that pairs another of your machines with this one."""
    _offer_local(as_json, yes)
    emit(call(routes.DEVICES_INVITE), as_json, _print_invitation)


def _offer_local(as_json: bool, yes: bool) -> None:
    if not as_json:
        offer_local(projects_to_share(), is_interactive() and not yes)


@click.command()
@click.argument("code", nargs=-1, required=True, metavar="CODE")
@click.option("--address", metavar="HOST:PORT", help="The other machine's address, if it is not found automatically.")
@yes_option
@json_option
def join(code: tuple[str, ...], address: str | None, yes: bool, as_json: bool) -> None:
    """Pair with the machine on which `reflectd invite` printed the code."""
    _offer_local(as_json, yes)
    result = call(routes.DEVICES_JOIN, code=" ".join(code), address=address)
    if not result["joined"]:
        for side, devices in (("This group: ", result["ours"]), ("The other:  ", result["theirs"])):
            click.echo(side + _listed(devices), err=True)
        confirm("Merge the two groups, so that all these devices share all their lessons?", yes)
        result = call(routes.DEVICES_JOIN, code=" ".join(code), address=address, confirmed=True)
    emit(result, as_json, _print_joined)


@click.command()
@click.option("--revoked", is_flag=True, help="List only the machines that were revoked or have left.")
@json_option
def peers(revoked: bool, as_json: bool) -> None:
    """List the paired machines, and say why one is unreachable."""
    if revoked:
        emit(call(routes.DEVICES_REVOKED), as_json, _print_former)
        return
    emit(call(routes.DEVICES_PEERS), as_json, _print_peers)
    if not as_json and (former := call(routes.DEVICES_REVOKED)):
        say()
        _print_former(former)


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(0, MAX_TIMEOUT_S, min_open=True),
    default=30,
    metavar="S",
    help="Wait at most S seconds.  [default: 30]",
)
@json_option
def sync(timeout: float, as_json: bool) -> None:
    """Sync with every paired machine now, and wait until it is done."""
    if math.isnan(timeout):
        raise click.BadParameter("nan is not a number of seconds.", param_hint="'--timeout'")
    results = call(routes.DEVICES_SYNC, timeout_s=timeout)
    emit(results, as_json, _print_synced)
    if results and not any(result["reached"] for result in results):
        raise ReflectdError(f"No sync was completed. {results[0]['name']}: {results[0]['error']}")
    # A machine that is off is no failure, but one that was reached and still differs is.
    if refused := [result for result in results if result["reached"] and result["error"]]:
        raise ReflectdError(f"The sync with {refused[0]['name']} is incomplete. {refused[0]['error']}")


@click.command()
@click.argument("device")
@yes_option
@json_option
def revoke(device: str, yes: bool, as_json: bool) -> None:
    """Permanently stop a lost or retired machine from syncing with the others.

    DEVICE is a name or an id from `reflectd peers`.
    """
    target = call(routes.DEVICES_FIND, device=device)
    if is_interactive():
        confirm(f"Revoke {_listed([target])} for good?", yes)
    emit(call(routes.DEVICES_REVOKE, device=target["id"]), as_json, _print_revoked)


@click.command()
@yes_option
@json_option
def leave(yes: bool, as_json: bool) -> None:
    """Stop syncing with the other machines, and keep the lessons."""
    if is_interactive():
        confirm("Leave the group? Coming back takes a new invite.", yes)
    emit(call(routes.DEVICES_LEAVE), as_json, _print_departure)


def _listed(devices: Sequence[DeviceJson]) -> str:
    return plain(", ".join(f"{device['name']} ({device['id'][:SHORT_ID]})" for device in devices))


def _print_invitation(invitation: InvitationJson) -> None:
    command = f"reflectd join {invitation['code']}"
    addressed = [f"{command} --address {shlex.quote(address)}" for address in invitation["addresses"]]
    first, *others = [command, *addressed] if invitation["discoverable"] or not addressed else addressed
    say("On the other machine, run:\n\n  ", styled(first, bold=True), "\n")
    if not addressed:
        say("This machine has no address to offer, so the other may not find it. `reflectd doctor` says why.")
    if others:
        say("If it cannot find this one, as over a VPN:\n")
        say("".join(f"  {plain(each)}\n" for each in others))
    expires = relative(invitation["expires_at"])
    say(f"The code works once and expires {expires}. Whoever uses it gets every lesson that is not local.")


def _print_joined(result: JoinJson) -> None:
    state = (
        "Both now hold the same lessons, apart from local ones."
        if result["synced"]
        else "Syncing goes on in the background."
    )
    say(f"Paired with {_listed([result['inviter']])}. {state}")
    if others := result["theirs"][1:]:
        say(f"Also in the group: {_listed(others)}.")


def _print_peers(members: Sequence[PeerJson]) -> None:
    if not members:
        say(_UNPAIRED)
        return
    rows = (
        [
            peer["id"][:SHORT_ID],
            plain(peer["name"]),
            styled("connected", "green") if peer["connected"] else styled("offline", "yellow"),
            relative(peer["last_sync"]) if peer["last_sync"] else "never",
            plain(peer["last_error"] or ""),
        ]
        for peer in members
    )
    table(["ID", "NAME", "STATE", "SYNCED", "PROBLEM"], rows)


def _print_former(former: Sequence[FormerMemberJson]) -> None:
    if not former:
        say("No machine has been revoked or has left.")
        return
    rows = (
        [
            each["id"][:SHORT_ID],
            plain(each["name"]),
            relative(each["at"]) if each["at"] else "unknown",
            "left" if each["left"] else plain(f"revoked by {each['by']}"),
        ]
        for each in former
    )
    table(["ID", "FORMER MEMBER", "WHEN", "HOW"], rows)


def _print_synced(results: Sequence[SyncResultJson]) -> None:
    if not results:
        say(_UNPAIRED)
    for result in results:
        state = styled(result["error"], "yellow") if result["error"] else styled("in sync", "green")
        say(plain(result["name"]), ": ", state)


def _print_revoked(revoked: RevocationJson) -> None:
    say(f"Revoked {_listed([revoked])}. The other members refuse it as soon as they have synced.")
    for warning in revoked["warnings"]:
        say(plain(warning))


def _print_departure(departure: DepartureJson) -> None:
    say(f"Left the group, and kept the lessons. This device is now {_listed([departure['device']])}.")
    if departure["not_told"] and not departure["told"]:
        old = departure["former_id"][:SHORT_ID]
        say(f"Could not tell {_listed(departure['not_told'])}. Run `reflectd revoke {old}` there.")
