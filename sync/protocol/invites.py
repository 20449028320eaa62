"""Invite codes, and the inviter's memory of them."""

import base64
import hmac
import re
import secrets
from collections import deque
from dataclasses import dataclass

from reflectd.config.errors import ReflectdError

KEY_PREFIX_BYTES = 15
SECRET_BYTES = 5
LIFETIME_S = 600
MAX_TRIES = 5
MAX_INVITES = 8

_CODE_CHARS = (KEY_PREFIX_BYTES + SECRET_BYTES) * 8 // 5
_RFC_4648 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_TO_CROCKFORD = str.maketrans(_RFC_4648, _CROCKFORD)
_FROM_CROCKFORD = str.maketrans(_CROCKFORD, _RFC_4648)
_LOOKALIKES = str.maketrans("OIL", "011")
_ANOTHER = "Run `reflectd invite` again for a new one."


@dataclass(frozen=True)
class Code:
    key_prefix: bytes  # of the inviter's id
    secret: bytes

    @classmethod
    def parse(cls, text: str) -> "Code":
        """Case, spaces, dashes and letters that look like digits make no difference."""
        plain = re.sub(r"[\W_]", "", text).upper().translate(_LOOKALIKES)
        if len(plain) != _CODE_CHARS or not set(plain) <= set(_CROCKFORD):
            raise ReflectdError(
                f"That is not an invite code, which has {_CODE_CHARS} letters and digits. "
                "Copy it from `reflectd invite` on the other device."
            )
        data = base64.b32decode(plain.translate(_FROM_CROCKFORD))
        return cls(data[:KEY_PREFIX_BYTES], data[KEY_PREFIX_BYTES:])

    def __str__(self) -> str:
        plain = base64.b32encode(self.key_prefix + self.secret).decode().translate(_TO_CROCKFORD)
        return "-".join(plain[at : at + 4] for at in range(0, _CODE_CHARS, 4))

    def is_from(self, device_id: bytes) -> bool:
        return device_id.startswith(self.key_prefix)


@dataclass
class Invite:
    code: Code
    expires_at: float
    wrong_tries: int = 0
    used_by: bytes | None = None

    def refusal(self, joiner: bytes | None, now: float) -> str | None:
        # The device that used it may come back, in case the last message of its pairing was lost.
        if self.used_by not in (None, joiner):
            return f"That code has been used already. {_ANOTHER}"
        if not -2 * LIFETIME_S < now - self.expires_at < 0:
            return f"That code has expired: it lasts {LIFETIME_S // 60} minutes. {_ANOTHER}"
        if self.wrong_tries >= MAX_TRIES:
            return f"That code was cancelled after {MAX_TRIES} wrong tries. {_ANOTHER}"
        return None


class Invites:
    """Held in memory only, so a restart cancels them."""

    def __init__(self) -> None:
        self._issued: deque[Invite] = deque(maxlen=MAX_INVITES)

    def issue(self, own_id: bytes, now: float) -> Invite:
        invite = Invite(Code(own_id[:KEY_PREFIX_BYTES], secrets.token_bytes(SECRET_BYTES)), now + LIFETIME_S)
        self._issued.append(invite)
        return invite

    def cancel_all(self) -> None:
        self._issued.clear()

    def any_open(self, now: float) -> bool:
        return any(invite.refusal(None, now) is None for invite in self._issued)

    def check(self, secret: bytes, joiner: bytes, now: float) -> Invite:
        """The invite with that secret, if it is still good. A wrong secret counts against them all."""
        for invite in self._issued:
            if hmac.compare_digest(invite.code.secret, secret):
                if refusal := invite.refusal(joiner, now):
                    raise ReflectdError(refusal)
                return invite
        for invite in self._issued:
            invite.wrong_tries += 1
        raise ReflectdError(
            "That code is wrong, or is from before the inviting daemon restarted. "
            "Check its last eight characters, or run `reflectd invite` again."
        )
