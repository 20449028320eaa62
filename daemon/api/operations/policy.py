"""Operations on the replicated policy."""

from msgspec.structs import asdict

from reflectd.daemon.lessons.presentation import Json
from reflectd.store.log.policy import PolicyDocument


class PolicyOperations:
    def __init__(self, policy: PolicyDocument) -> None:
        self._policy = policy

    def show(self) -> Json:
        return asdict(self._policy.get())

    def change(self, key: str, value: str) -> Json:
        self._policy.set({key.removeprefix("core."): value})
        return self.show()
