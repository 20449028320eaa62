import asyncio

from reflectd.store.log.identity import Identity
from reflectd.sync.network.addresses import Address
from reflectd.sync.network.discovery import Discovery
from tests.support.loopback import eventually


async def test_a_service_is_found_however_soon_browsing_restarts_and_is_gone_once_closed():
    device_id = Identity().id
    announcing = Discovery(["127.0.0.1"], lambda _: False, lambda _: None)
    announcing.announce(device_id, ["127.0.0.1"], 4012)
    await announcing.refresh()
    browsing = Discovery(["127.0.0.1"], device_id.__eq__, lambda _: None)
    for _ in range(3):
        await browsing.refresh()
        await asyncio.sleep(0)
    try:
        assert await eventually(lambda: browsing.addresses(device_id)) == [Address("127.0.0.1", 4012)]
        await announcing.close()
        await eventually(lambda: not browsing.addresses(device_id))
    finally:
        await browsing.close()
