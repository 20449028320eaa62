// The machines that share these lessons.

import { call } from "./api.js";
import { ago, button, card, confirmed, empty, fill, h, header, latest } from "./dom.js";

async function revoke(peer) {
  const detail = "It can never sync with your machines again under this key. What it wrote stays, and so does its copy of your lessons.";
  if (!(await confirmed(`Revoke ${peer.name}?`, detail, "Revoke"))) return null;
  await call("devices/revoke", { device: peer.id });
  return `${peer.name} is revoked.`;
}

function device({ id, name }, isOnline, facts, action) {
  return h("li", null,
    h("div", null,
      h(`p.presence${isOnline ? ".online" : ""}`, null, h("strong", null, name), h("code.muted", null, id.slice(0, 8))),
      h("span.muted.text", null, facts)),
    action);
}

function peerRow(peer) {
  const synced = peer.last_sync ? ["last synced ", ago(peer.last_sync)] : "never synced";
  const facts = [peer.connected ? "Connected" : "Offline", " · ", synced, !peer.connected && peer.last_error && ` · ${peer.last_error}`];
  return device(peer, peer.connected, facts, button("Revoke", () => revoke(peer), "quiet.danger"));
}

function invitationCard({ code, addresses, discoverable, expires_at }) {
  // Quoted, because a shell takes the brackets of an IPv6 address for a pattern.
  const address = addresses[0] && ` --address '${addresses[0]}'`;
  const command = `reflectd join ${code}${(!discoverable && address) || ""}`;
  const until = new Date(expires_at).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  return card("Run this on the other machine",
    h("div.copyable", null, h("pre", null, command), button("Copy", () => navigator.clipboard.writeText(command).then(() => "Copied."))),
    h("p.muted", null, `It works once, until ${until}.`, discoverable && address && ` On another network, add${address}`));
}

export function devices() {
  const [invitation, machines] = [h("div.stack"), h("section.card")];
  let known = null;
  const invite = async () => fill(invitation, invitationCard(await call("devices/invite")));
  const element = h("div.stack", null,
    header("Devices", "Each holds every lesson, and they sync directly.", button("Invite a device", invite, "primary")),
    invitation,
    machines);

  function show({ device: own, peers }) {
    if (known !== null && peers.length > known) fill(invitation);
    known = peers.length;
    fill(machines,
      h("ul.rows", null, device(own, true, "This device"), peers.map(peerRow)),
      !peers.length && empty("No other device yet", "Invite one, and its agents learn what this one's have learned."));
  }

  return { element, refresh: latest(() => call("status/show"), show) };
}
