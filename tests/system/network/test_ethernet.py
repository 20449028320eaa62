"""Real daemons on a real, faulty network. Each must notice and recover by itself."""

import pytest

from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store
from reflectd.sync.protocol.messages import MAX_BATCH_BYTES
from tests.support.machines import eventually


def join(joiner, inviter):
    joiner.run("join", inviter.json("invite")["code"])


def peers(host):
    return {peer["name"]: peer for peer in host.json("peers")}


def connected(host):
    return {name for name, peer in peers(host).items() if peer["connected"]}


def converge(*hosts):
    eventually(lambda: len({host.json("status")["digest"] for host in hosts}) == 1)


def write_and_converge(occasion, *hosts):
    written = {host.add(f"Written on {host.name} {occasion}") for host in hosts}
    converge(*hosts)
    assert written <= {lesson["id"] for lesson in hosts[0].json("list")}


@pytest.fixture
def trio(ethernet):
    """Paired by mDNS. The server has met only the laptop."""
    desk, laptop, server = map(ethernet.host, ["desk", "laptop", "server"])
    join(laptop, desk)
    join(server, laptop)
    eventually(lambda: connected(server) == {"desk", "laptop"})
    return desk, laptop, server


def test_records_pass_through_the_machine_in_the_middle(ethernet):
    desk, laptop, server = map(ethernet.host, ["desk", "laptop", "server"])
    ethernet.separate(desk, server)
    join(laptop, desk)
    join(server, laptop)
    write_and_converge("with no direct path", desk, laptop, server)
    assert {name: peer["connected"] for name, peer in peers(desk).items()} == {"laptop": True, "server": False}


def test_a_partition_heals_and_a_revocation_made_during_it_holds(ethernet, trio):
    desk, laptop, server = trio
    lesson = desk.add("Use pnpm, never npm")
    converge(*trio)

    ethernet.separate(laptop, desk, server)
    for host in trio:
        host.run("rate", lesson, "useful", "--session", f"on {host.name}")
    desk.run("rate", lesson, "useful", "--session", "on laptop")
    desk.run("edit", lesson, "--title", "Use pnpm, not npm or yarn")
    laptop.run("edit", lesson, "--body", "The lock file is pnpm's.")
    eventually(lambda: "does not answer" in (peers(desk)["laptop"]["last_error"] or ""))
    assert laptop.json("show", lesson)["strength"] == 30 + 10
    ethernet.heal()
    converge(*trio)
    for shown in (host.json("show", lesson) for host in trio):
        assert (shown["title"], shown["body"]) == ("Use pnpm, not npm or yarn", "The lock file is pnpm's.")
        assert shown["strength"] == 30 + 3 * 10

    ethernet.separate(laptop, desk, server)
    desk.run("revoke", "laptop")
    eventually(lambda: list(peers(server)) == ["desk"])
    laptop.add("Written after the revocation")
    ethernet.heal()
    eventually(lambda: "revoked by desk" in (peers(laptop)["server"]["last_error"] or ""))
    write_and_converge("without the laptop", desk, server)
    assert "Written after the revocation" not in desk.titles()
    assert laptop.titles() == ["Use pnpm, not npm or yarn", "Written after the revocation"]


def test_machines_follow_a_link_flap_and_a_move_to_new_addresses(trio):
    desk, laptop, _ = trio
    laptop.set_link("down")
    desk.add("Written while the cable was out")
    eventually(lambda: "no route" in (peers(laptop)["desk"]["last_error"] or ""))
    laptop.set_link("up")
    converge(*trio)

    # All at once, so that no remembered address is any use.
    for host in trio:
        host.set_address(None)
    for number, host in enumerate(trio, 1):
        host.set_address(f"10.4.0.{number}")
    write_and_converge("after the move", *trio)


def test_machines_that_start_offline_meet_on_a_network_with_only_ipv6(ethernet):
    pair = desk, laptop = ethernet.host("desk"), ethernet.host("laptop")
    join(laptop, desk)
    for host in pair:
        host.run("down")
        host.set_address(None)
        host.add(f"Written offline on {host.name}")
    for number, host in enumerate(pair, 1):
        host.set_address(f"fd00:7::{number}")
    converge(*pair)
    assert desk.titles() == ["Written offline on desk", "Written offline on laptop"]


def test_static_and_gossiped_addresses_serve_where_multicast_is_lost(ethernet):
    desk = ethernet.host("desk")
    laptop = ethernet.host("laptop", sync={"addresses": ["192.168.7.1:4012"]})
    server = ethernet.host("server")
    for host in (desk, laptop, server):
        host.drop("udp dport 5353")
    join(laptop, desk)
    server.pair_with(laptop)
    # Only the laptop can have told these two of each other.
    eventually(lambda: connected(server) == {"desk", "laptop"})
    laptop.run("down")
    server.set_address("192.168.7.33")
    write_and_converge("with no multicast", desk, server)


def test_a_machine_with_many_container_networks_is_found_on_its_real_one(ethernet):
    desk, laptop = ethernet.host("desk"), ethernet.host("laptop")
    for number in range(24):
        bridge = f"br-{number:012x}"
        desk.namespace.run(f"ip link add {bridge} up type bridge", f"ip address add 172.17.{number}.1/24 dev {bridge}")
    invitation = desk.json("invite")
    assert laptop.json("join", invitation["code"])["synced"]
    assert invitation["addresses"][0] == "192.168.7.1:4012"


def test_a_batch_that_outlasts_the_heartbeat_does_not_cost_the_connection(ethernet):
    desk, laptop = ethernet.host("desk"), ethernet.host("laptop")
    store = Store.open(desk.data / "reflectd.db", Identity.load_or_create(desk.data / "device.key"))
    for number in range(MAX_BATCH_BYTES // 1500):
        store.upserter.learn(Draft(f"Lesson number {number}", "Some words here. " * 60))
    store.close()
    desk.namespace.run("tc qdisc add dev eth0 root tbf rate 160kbit burst 4kb latency 2s")
    join(laptop, desk)
    first = laptop.connections()
    converge(desk, laptop)
    assert first & laptop.connections()


def test_an_invite_says_so_when_the_settings_leave_no_address(ethernet):
    desk = ethernet.host("desk", sync={"interfaces": ["wlan0"]})
    assert "no address to offer" in desk.run("invite").stdout
    assert "sync.interfaces" in desk.run("doctor", status=1).stdout
