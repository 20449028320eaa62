import asyncio
import logging
import shutil
import socket
import ssl

import aiohttp
import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Sync
from reflectd.sync.network import connection, endpoint, joining, listener, peers, tls
from reflectd.sync.network.addresses import Address, is_loopback, usable_hosts
from reflectd.sync.protocol import messages
from reflectd.sync.protocol.invites import LIFETIME_S
from tests.support.loopback import Peer, converge, eventually


@pytest.fixture
async def start(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(peers, "DISCOVERY_GRACE_S", 0.1)
    monkeypatch.setattr(endpoint, "POLL_S", 0.1)
    made, before = [], asyncio.all_tasks()

    async def start(name, **settings):
        made.append(peer := Peer(tmp_path / name, **settings))
        return await peer.start()

    yield start
    for peer in made:
        await peer.stop()
    await eventually(lambda: asyncio.all_tasks() <= before | {asyncio.current_task()}, 2)
    assert not [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]


@pytest.fixture
async def paired(start):
    desk, laptop = await start("desk"), await start("laptop")
    await laptop.join(desk)
    await converge(desk, laptop)
    return desk, laptop


async def address_of(peer):
    return Address.parse((await peer.mesh.invite()).addresses[0])


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex((address.host, address.port)) == 0


async def test_devices_pair_by_mdns_alone_and_push_what_they_learn(start):
    desk, laptop = await start("desk", mdns=True), await start("laptop", mdns=True)
    desk.learn("Use pnpm, never npm")
    result = await laptop.mesh.join((await desk.mesh.invite()).code)
    assert (result.joined, result.synced, result.inviter.name) == (True, True, "desk")
    assert desk.digest == laptop.digest
    laptop.learn("Run the tests with make test")
    await converge(desk, laptop)
    assert (desk.connected, laptop.connected) == ({"laptop"}, {"desk"})
    assert ("device_linked", "laptop") in desk.events
    assert all(finding.ok for finding in await desk.mesh.diagnose())


async def test_devices_find_each_other_by_mdns_after_both_have_moved(start):
    desk, laptop = await start("desk", mdns=True), await start("laptop", mdns=True)
    await laptop.join(desk)
    for peer in (desk, laptop):
        await peer.stop()
        (peer.directory / "peers.json").unlink()
    for peer in (desk, laptop):
        await peer.start()
        peer.learn(f"Written on {peer.directory.name}")
    await converge(desk, laptop)


async def test_default_settings_work_where_there_is_only_loopback(start):
    if not all(map(is_loopback, usable_hosts(Sync()))):
        pytest.skip("default settings would send mDNS beyond loopback on this machine")
    desk, laptop = await start("desk", host="", mdns=True), await start("laptop", host="", mdns=True)
    assert (await laptop.mesh.join((await desk.mesh.invite()).code)).synced


async def test_an_unpaired_device_makes_no_socket_unasked(start, monkeypatch):
    made, make = [], socket.socket.__init__
    monkeypatch.setattr(socket.socket, "__init__", lambda *given, **named: made.append(make(*given, **named)))
    desk = await start("desk", mdns=True)
    desk.learn("Use pnpm, never npm")
    desk.mesh.wake()
    assert await desk.mesh.sync_now(1) == [] and await desk.mesh.diagnose()
    assert not made
    await desk.mesh.invite()
    assert made


async def test_an_unpaired_device_opens_its_port_only_while_an_invite_is_open(start):
    desk = await start("desk")
    assert "No port is open" in (await desk.mesh.diagnose())[0].what
    address = await address_of(desk)
    assert is_listening(address)
    desk.skew = LIFETIME_S + 1
    await eventually(lambda: not is_listening(address))


async def test_offline_writes_converge_by_remembered_address(paired):
    desk, laptop = paired
    await laptop.stop()
    desk.learn("Written while the laptop was off")
    [result] = await desk.mesh.sync_now(10)
    assert not result.reached and "refuses connections" in result.error
    assert "refuses connections" in desk.view_of("laptop").last_error
    await laptop.start()
    laptop.learn("Written on the laptop")
    [result] = await desk.mesh.sync_now(10)
    assert (result.reached, result.error, desk.digest) == (True, None, laptop.digest)


async def test_the_time_of_the_last_sync_survives_a_restart(paired):
    desk, laptop = paired
    await laptop.stop()
    known = desk.mesh.synced_at()
    await desk.stop()
    await desk.start()
    assert known["laptop"] and desk.mesh.synced_at() == known


async def test_a_sync_timed_by_a_fast_clock_does_not_count_once_it_is_corrected(paired):
    desk, laptop = paired
    desk.skew = 365 * 86400
    await desk.mesh.sync_now(10)
    await laptop.stop()
    desk.skew = 0
    assert desk.mesh.synced_at() == {"laptop": None}


async def test_a_backup_is_admitted_on_a_machine_that_never_knew_its_authors(start, paired):
    desk, laptop = paired
    laptop.learn("Written on the laptop")
    await converge(desk, laptop)
    fresh, ids = await start("fresh"), desk.store.log.ids()
    fresh.mesh.adopt(desk.store.key_values)
    assert len(fresh.mesh.admit([desk.store.log.encoded(each) for each in ids]).added) == len(ids)
    assert fresh.mesh.peers() == []


async def test_a_third_device_pairs_once_and_reaches_all_by_gossip(start, paired):
    desk, laptop = paired
    server = await start("server")
    await server.join(laptop)
    await eventually(lambda: server.connected == {"desk", "laptop"})
    await laptop.stop()
    server.learn("Written on the server")
    await converge(desk, server)


async def test_a_member_that_was_never_heard_of_is_admitted_by_its_chain(start, paired):
    desk, laptop = paired
    await desk.stop()
    server = await start("server")
    await server.join(laptop)
    await laptop.stop()
    await desk.start()
    await eventually(lambda: desk.connected == {"server"})
    await converge(desk, server)


async def test_two_groups_merge_only_after_confirmation_and_with_the_same_code(start, paired):
    desk, laptop = paired
    work, server = await start("work"), await start("server")
    await server.join(work)
    invitation, before = await desk.mesh.invite(), (desk.digest, work.digest)
    asked = await work.mesh.join(invitation.code, invitation.addresses[0])
    assert not asked.joined and (desk.digest, work.digest) == before
    assert [each.name for each in asked.ours + asked.theirs] == ["work", "server", "desk", "laptop"]
    assert (await work.mesh.join(invitation.code, invitation.addresses[0], confirmed=True)).joined
    await converge(desk, laptop, work, server)
    await eventually(lambda: server.connected == {"desk", "laptop", "work"})


async def test_a_code_is_not_sent_to_a_device_that_did_not_make_it(start):
    desk, other, laptop = await start("desk"), await start("other"), await start("laptop")
    code, elsewhere = (await desk.mesh.invite()).code, await other.mesh.invite()
    for _ in range(6):
        with pytest.raises(ReflectdError, match="did not make that code"):
            await laptop.mesh.join(code, elsewhere.addresses[0])
    # Six secrets would have cancelled its own invite.
    assert (await laptop.mesh.join(elsewhere.code, elsewhere.addresses[0])).joined


async def test_a_join_that_finds_nobody_says_what_to_try(start, monkeypatch):
    monkeypatch.setattr(joining, "SEARCH_S", 0.2)
    desk, laptop = await start("desk"), await start("laptop", mdns=True)
    with pytest.raises(ReflectdError, match=r"No device with that code.*--address"):
        await laptop.mesh.join((await desk.mesh.invite()).code)


async def test_revoking_closes_the_connection_and_tells_the_target(paired):
    desk, laptop = paired
    laptop.learn("Written before the revocation")
    await converge(desk, laptop)
    revoked = desk.mesh.revoke("laptop")
    assert (revoked.told, revoked.wrote["lesson"], desk.mesh.peers()) == (True, 1, [])
    await eventually(lambda: laptop.errors)
    assert laptop.errors[0][0] == "revoked" and "revoked by desk" in laptop.view_of("desk").last_error
    assert not (await laptop.mesh.sync_now(5))[0].reached
    [finding] = await laptop.mesh.diagnose()
    assert not finding.ok and "revoked by desk" in finding.what
    with pytest.raises(ReflectdError, match="reflectd leave"):
        await laptop.join(desk)


async def test_revoking_warns_alike_before_and_after_and_every_member_keeps_a_trace(start, paired):
    desk, laptop = paired
    server = await start("server")
    await server.join(laptop)
    await eventually(lambda: "server" in desk.connected)
    await laptop.stop()
    await eventually(lambda: "laptop" not in desk.connected)

    warnings, began = desk.mesh.preview_revocation("laptop").warnings, desk.store.clock()
    assert "may never hear" in warnings[0] and "It paired with server" in warnings[-1]
    assert desk.mesh.former_members() == []
    assert desk.mesh.revoke("laptop").warnings == warnings
    [former] = desk.mesh.former_members()
    assert (former.name, former.by, former.left) == ("laptop", "desk", False)
    assert began - 0.001 <= former.at <= desk.store.clock()
    await eventually(lambda: server.mesh.former_members() == [former])

    await server.mesh.leave()
    await eventually(lambda: len(desk.mesh.former_members()) == 2)
    latest = desk.mesh.former_members()[0]
    assert (latest.name, latest.by, latest.left) == ("server", None, True)


async def test_a_device_revoked_while_offline_is_told_and_can_pair_again_after_leaving(start, paired):
    desk, laptop = paired
    await (await start("server")).join(desk)
    await laptop.stop()
    await eventually(lambda: "laptop" not in desk.connected)
    assert not desk.mesh.revoke(desk.view_of("laptop").id[:6]).told
    before = desk.digest
    await laptop.start()
    laptop.learn("Written after the revocation")
    await eventually(lambda: "revoked by desk" in (laptop.view_of("desk").last_error or ""))
    assert desk.digest == before
    await laptop.mesh.leave()
    await laptop.join(desk)
    await converge(desk, laptop)


async def test_a_device_that_left_keeps_its_data_and_takes_it_to_another_group(start, paired):
    desk, laptop = paired
    desk.learn("Written on the desk")
    old = laptop.mesh.device()
    departure = await laptop.mesh.leave()
    assert [each.name for each in departure.told] == ["desk"] and departure.device.id != old.id
    await eventually(lambda: desk.mesh.peers() == [])
    await laptop.stop()
    await laptop.start()
    assert laptop.mesh.peers() == [] and laptop.mesh.device() == departure.device
    work = await start("work")
    await laptop.join(work)
    await converge(laptop, work)
    assert [peer.name for peer in work.mesh.peers()] == ["laptop"]
    assert work.mesh.names()[desk.mesh.device().id] == "desk"


async def test_a_lost_database_is_refilled_from_a_peer(paired):
    desk, laptop = paired
    laptop.learn("Written on the laptop")
    await converge(desk, laptop)
    held = set(laptop.store.log.ids())
    await laptop.stop()
    (laptop.directory / "reflectd.db").unlink()
    await laptop.start()
    await converge(desk, laptop)
    assert held <= set(laptop.store.log.ids())


async def test_records_written_under_a_lost_key_still_replicate(start):
    desk, laptop = await start("desk"), await start("laptop")
    laptop.learn("Written under the first key")
    await laptop.stop()
    (laptop.directory / "device.key").unlink()
    await laptop.start()
    assert (await laptop.join(desk)).synced and desk.digest == laptop.digest


async def test_a_clone_syncs_beside_its_original(start, paired, tmp_path):
    desk, laptop = paired
    await laptop.stop()
    shutil.copytree(laptop.directory, tmp_path / "clone")
    await laptop.start()
    clone = await start("clone")
    laptop.learn("Written on the original")
    clone.learn("Written on the clone")
    await converge(desk, laptop, clone)


async def test_a_new_name_reaches_the_others(paired):
    desk, laptop = paired
    await laptop.stop()
    laptop.settings["name"] = "travel"
    await laptop.start()
    await eventually(lambda: desk.connected == {"travel"})


async def test_a_port_in_use_is_no_error_and_doctor_names_the_one_taken_instead(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        desk, laptop = await start("desk", port=taken.getsockname()[1]), await start("laptop")
        assert (await laptop.join(desk)).synced
    finding = (await desk.mesh.diagnose())[0]
    assert not desk.errors and finding.ok and "sync.port" in finding.remedy
    assert f"port {(await address_of(desk)).port}, since {desk.settings['port']} was not free" in finding.what


async def test_ipv6(start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    desk, laptop = await start("desk", host="::1"), await start("laptop", host="::1")
    assert (await laptop.join(desk)).synced


async def test_a_static_address_serves_for_joining_and_a_bad_one_is_named(start):
    desk = await start("desk")
    invitation = await desk.mesh.invite()
    laptop = await start("laptop", addresses=("no such:address", invitation.addresses[0]))
    assert (await laptop.mesh.join(invitation.code)).synced
    assert any("no such:address" in each.what and not each.ok for each in await laptop.mesh.diagnose())


async def test_clock_skew_is_measured_and_hinders_nothing(start):
    desk, laptop = await start("desk"), await start("laptop")
    laptop.skew = 400 * 86400
    assert (await laptop.join(desk)).synced
    [finding] = [each for each in await desk.mesh.diagnose() if not each.ok]
    assert "400 days ahead" in finding.what


async def test_waking_reconnects(paired):
    desk, laptop = paired
    laptop.mesh.wake()
    await eventually(lambda: ("peer_disconnected", "desk") in laptop.events)
    desk.learn("Written after the laptop woke")
    await converge(desk, laptop)


async def test_losing_an_address_drops_only_the_connections_that_use_it(paired, monkeypatch):
    _, laptop = paired
    await laptop.mesh.sync_now(10)
    laptop.events.clear()
    for hosts in (["127.0.0.1", "127.0.0.2"], ["127.0.0.1"]):
        monkeypatch.setattr(endpoint, "usable_hosts", lambda settings, hosts=hosts: hosts)
        await laptop.mesh.diagnose()
    assert (await laptop.mesh.sync_now(10))[0].reached and not laptop.events
    monkeypatch.setattr(endpoint, "usable_hosts", lambda settings: ["127.0.0.2"])
    await eventually(lambda: ("peer_disconnected", "desk") in laptop.events)


async def test_a_half_open_connection_is_dropped_and_made_again(start, monkeypatch):
    for module in ("listener", "dialer"):
        monkeypatch.setattr(f"reflectd.sync.network.{module}.HEARTBEAT_S", 0.4)
    desk, laptop = await start("desk"), await start("laptop")
    invitation = await desk.mesh.invite()
    target, pumps, era = Address.parse(invitation.addresses[0]), [], [0]

    async def pump(reader, writer, born):
        try:
            while data := await reader.read(65536):
                if born == era[0]:
                    writer.write(data)
        finally:
            if born == era[0]:
                writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(target.host, target.port)
        pumps.append(asyncio.gather(pump(reader, far_writer, era[0]), pump(far_reader, writer, era[0])))

    proxy = await asyncio.start_server(relay, "127.0.0.1", 0)
    await laptop.mesh.join(invitation.code, f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    era[0] += 1
    desk.learn("Written into a dead connection")
    await converge(desk, laptop)
    assert ("peer_disconnected", "desk") in laptop.events or ("peer_disconnected", "laptop") in desk.events
    proxy.close()
    for each in pumps:
        each.cancel()
    await asyncio.gather(*pumps, return_exceptions=True)


async def test_a_stranger_gets_nothing(start, paired):
    desk, _ = paired
    address, before = await address_of(desk), desk.digest
    stranger = await start("stranger")
    await stranger.mesh.invite()
    with_certificate = tls.unverified()
    with_certificate.load_cert_chain(stranger.directory / "device.crt", stranger.directory / "device.key")
    old_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    old_tls.check_hostname, old_tls.verify_mode = False, ssl.CERT_NONE
    old_tls.maximum_version = ssl.TLSVersion.TLSv1_2
    async with aiohttp.ClientSession() as http:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await http.ws_connect(address.url("/sync"), ssl=tls.unverified())
        for context in (with_certificate, old_tls):
            with pytest.raises(aiohttp.ClientConnectionError):
                await http.ws_connect(address.url("/sync"), ssl=context)
        async with http.ws_connect(address.url("/pair"), ssl=tls.unverified()) as talk:
            await talk.send_bytes(bytes(messages.MAX_STRANGER_BYTES + 1))
            assert (await talk.receive()).type is not aiohttp.WSMsgType.BINARY
    assert desk.digest == before


async def test_silent_strangers_are_limited_and_cut_while_members_stay(start, monkeypatch):
    monkeypatch.setattr(listener, "STRANGER_S", 1.0)
    monkeypatch.setattr(listener, "MAX_STRANGERS_PER_HOST", 3)
    desk, laptop = await start("desk"), await start("laptop")
    await laptop.join(desk)
    address = await address_of(desk)
    held = []
    with pytest.raises(OSError):
        for _ in range(10):
            held.append(await asyncio.open_connection(address.host, address.port, ssl=tls.unverified()))
    assert 0 < len(held) <= 3
    for reader, writer in held:
        assert await reader.read() == b""
        writer.close()
    assert desk.connected == {"laptop"} and ("peer_disconnected", "laptop") not in desk.events


async def test_a_large_first_sync_is_admitted_in_slices(start, monkeypatch):
    monkeypatch.setattr(connection, "SLICE_S", 1e-9)
    desk, laptop = await start("desk"), await start("laptop")
    for number in range(40):
        desk.learn(f"Lesson number {number}")
    slices = []
    laptop.store.log.subscribe(lambda records, origin: slices.append(records))
    await laptop.join(desk)
    await converge(desk, laptop)
    # The first slice has a fixed size. Each later one is fitted to the time allowed, which here is none.
    assert len(slices) > 30 and max(map(len, slices[-30:])) == 1
    assert max(sum(len(record.encode()) for record in each) for each in slices) <= connection.FIRST_SLICE_BYTES
