"""The numbers that must agree on every device. They replicate; all other settings are local."""

import difflib
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from reflectd.config.errors import ReflectdError, abbreviated

PolicyValue = float | int | str
Points = Annotated[float, Meta(ge=0, le=100)]
Count = Annotated[int, Meta(ge=0, le=100_000)]

ORDERED_KEYS = frozenset({"archive_threshold", "base_strength", "core_threshold"})


class Policy(Struct, frozen=True):
    base_strength: Points = 30.0
    core_threshold: Points = 80.0
    archive_threshold: Points = 15.0
    decay_per_day: Points = 1.0
    decay_clock: Literal["active", "calendar"] = "active"
    retrieval_bump: Points = 1.0
    reoccurrence_bonus: Points = 10.0
    useful_bonus: Points = 10.0
    not_useful_penalty: Points = 15.0
    purge_ttl_days: Count = 90
    shared_min_projects: Count = 2
    shared_strength_floor: Points = 45.0
    shared_max_entries: Count = 12
    shared_evict_slack: Count = 3
    shared_max_pinned: Count = 3
    shared_entry_max_chars: Count = 200

    def check_order(self) -> None:
        if not self.archive_threshold <= self.base_strength <= self.core_threshold:
            raise ReflectdError(
                f"archive_threshold ({self.archive_threshold:g}), base_strength ({self.base_strength:g}) and "
                f"core_threshold ({self.core_threshold:g}) must be in rising order. Change one of the others first."
            )


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Policy)}
POLICY_KEYS = tuple(_TYPES)


def parse_policy_value(key: str, value: object) -> PolicyValue:
    """The value in the key's own type. Numbers may be given as text."""
    if key not in _TYPES:
        nearest = difflib.get_close_matches(key, POLICY_KEYS, n=1, cutoff=0)[0]
        raise ReflectdError(f"There is no policy key {key!r}. Did you mean {nearest}?")
    plain = value.strip().lower() if isinstance(value, str) else value
    try:
        parsed: PolicyValue = msgspec.convert(plain, _TYPES[key], strict=False)
    except msgspec.ValidationError as error:
        wanted = {Points: "a number from 0 to 100", Count: "a whole number from 0 to 100000"}.get(
            _TYPES[key], '"active" or "calendar"'
        )
        raise ReflectdError(f"{key} cannot be {abbreviated(value)}. Give {wanted}.") from error
    return parsed
