"""What a person is told about revoking a device, in the same words on the command line and in the dashboard."""

from collections.abc import Mapping, Sequence

from reflectd.sync.membership.devices import Device

SHORT_ID = 8


def revocation_warnings(is_connected: bool, wrote: Mapping[str, int], linked_with: Sequence[Device]) -> list[str]:
    """Each is true both before and after the revocation."""
    warnings = []
    if not is_connected:
        warnings.append(
            "It is not connected, so it may never hear of this. If you still have it, run `reflectd leave` there."
        )
    if wrote:
        records = ", ".join(f"{count:,} {kind} record{'' if count == 1 else 's'}" for kind, count in wrote.items())
        warnings.append(f"What it wrote stays: {records}.")
    if linked_with:
        names = ", ".join(f"{device.name} ({device.id.hex()[:SHORT_ID]})" for device in linked_with)
        warnings.append(f"It paired with {names}. Revoke any of those that is not yours.")
    return warnings
