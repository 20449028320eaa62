"""Finding the device that made a code, and pairing with it."""

import asyncio

from reflectd.config.errors import ReflectdError
from reflectd.sync.network.addresses import Address
from reflectd.sync.network.connection import close_quickly
from reflectd.sync.network.dialer import Dialer, Opened, Unreachable, certificate_of, exchange, race
from reflectd.sync.network.endpoint import Endpoint
from reflectd.sync.protocol.invites import LIFETIME_S, Code
from reflectd.sync.protocol.pairing import Joiner, Proposal

SEARCH_S = 8.0
LOOK_EVERY_S = 0.1
RETRY_S = 1.0
_STILL_OPEN = f"A code works once, for {LIFETIME_S // 60} minutes, while the inviting daemon runs"


async def find_inviter(
    joiner: Joiner, code: Code, address: Address | None, dialer: Dialer, endpoint: Endpoint
) -> Opened:
    async def dial(candidate: Address) -> Opened:
        opened = await dialer.to_stranger(candidate)
        if joiner.is_inviter(certificate_of(opened[0])):
            return opened
        await close_quickly(opened[0])
        raise Unreachable(f"The device at {candidate} did not make that code.")

    if address:
        try:
            return await race([address], dial)
        except Unreachable as error:
            raise ReflectdError(f"{error} {_STILL_OPEN}: check the code and the address.") from error

    failure = "No device with that code was found on this network."
    async with endpoint.seeking(code):
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SEARCH_S
        while loop.time() < deadline:
            if not (hints := endpoint.hints(code.key_prefix)):
                await asyncio.sleep(LOOK_EVERY_S)
                continue
            try:
                return await race(hints, dial)
            except Unreachable as error:
                failure = str(error)
                await asyncio.sleep(RETRY_S)
    raise ReflectdError(f"{failure} {_STILL_OPEN}: check the code, or add `--address HOST:PORT`.")


async def pair(joiner: Joiner, opened: Opened, confirmed: bool) -> tuple[Proposal, bool]:
    """The proposal, and whether it was accepted. Merging two groups needs the person's word."""
    try:
        proposal = joiner.consider(await exchange(opened, joiner.knock(certificate_of(opened[0]))))
        if proposal.merges_groups and not confirmed:
            return proposal, False
        joiner.finish(proposal, await exchange(opened, joiner.accept(proposal)))
        return proposal, True
    finally:
        await close_quickly(opened[0])
