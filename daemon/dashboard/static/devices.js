// The machines that share these lessons.

import { button, changeForGood, confirmed } from "./actions.js";
import { call, link } from "./api.js";
import { ago, card, empty, h, header, prose, waiting, warning } from "./dom.js";
import { useState } from "./preact-hooks.js";

function device({ id, name }, presence, facts, action) {
  return h("li", { key: id },
    h("div", null,
      h(`p.presence.${presence}`, null, h("strong.text", null, name), h("code.id", null, id.slice(0, 8))),
      h("span.muted.text", null, facts)),
    action);
}

// Without the daemon, nothing is known of its connections.
function peerRow(peer, isKnown, revoke) {
  const state = !isKnown ? "Unknown" : peer.connected ? "Connected" : "Offline";
  const synced = peer.last_sync ? ["last synced ", ago(peer.last_sync)] : "never synced";
  const facts = [state, " · ", synced, state === "Offline" && peer.last_error && prose(` · ${peer.last_error}`)];
  return device(peer, state === "Connected" ? "online" : "", facts, button("Revoke", () => revoke(peer), "quiet.danger"));
}

const formerRow = (former) =>
  device(former, "gone", [former.left ? "Left" : "Revoked", !former.left && former.by && ` by ${former.by}`, former.at && [" · ", ago(former.at)]]);

function invitationCard({ code, addresses, discoverable, expires_at, shared_projects }) {
  // Quoted, because a shell takes the brackets of an IPv6 address for a pattern.
  const address = addresses[0] && ` --address '${addresses[0]}'`;
  const command = `reflectd join ${code}${(!discoverable && address) || ""}`;
  const until = new Date(expires_at).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  return card("Run this on the other machine",
    h("div.copyable", null, h("pre", null, command), button("Copy", () => navigator.clipboard.writeText(command).then(() => "Copied."))),
    h("p.muted", null, `It works once, until ${until}.`, discoverable && address && ` On another network, add${address}`),
    shared_projects.length > 0 && warning(`That machine will get the lessons of ${shared_projects.join(", ")}. To keep a project here, run \`reflectd projects local NAME\` before it joins.`));
}

export function Devices({ status }) {
  const isKnown = link.use() === "online";
  const [invitation, setInvitation] = useState(null);
  const [warnings, setWarnings] = useState([]);
  const peers = status?.peers ?? [];
  const invite = async () => setInvitation({ ...(await call("devices/invite")), known: peers.map(({ id }) => id) });
  const isUnused = invitation && isKnown && peers.every(({ id }) => invitation.known.includes(id));

  async function revoke({ id, name }) {
    const detail = "It can never sync with your machines again under this key. What it wrote stays, and so does its copy of your lessons.";
    const before = (await call("devices/find", { device: id })).warnings ?? [];
    if (!(await confirmed({ title: `Revoke ${name} (${id.slice(0, 8)})?`, detail: [detail, ...before], label: "Revoke" }))) return null;
    setWarnings((await changeForGood("devices/revoke", { device: id }, "Revoking is permanent.")).warnings);
    return `${name} is revoked.`;
  }

  return h("div.stack", null,
    header("Devices", "Each holds every lesson that is not local, and they sync directly.", button("Invite a device", invite, "primary")),
    warnings.map(warning),
    isUnused && invitationCard(invitation),
    !status ? waiting({}) : card("",
      h("ul.rows", null, device(status.device, isKnown ? "online" : "", "This device"), peers.map((peer) => peerRow(peer, isKnown, revoke))),
      !peers.length && empty("No other device yet", "Invite one, and its agents learn what this one's have learned.")),
    status?.revoked.length > 0 && card("No longer paired", h("ul.rows", null, status.revoked.map(formerRow))));
}
