"""Operations on the replicated policy."""

from msgspec.structs import asdict

from reflectd.config import routes
from reflectd.config.policy import PolicyValue
from reflectd.daemon.api.rpc import Endpoint
from reflectd.store.log.policy import PolicyDocument


class PolicyOperations:
    def __init__(self, policy: PolicyDocument) -> None:
        self._policy = policy

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.POLICY_SHOW, self.show), Endpoint(routes.POLICY_CHANGE, self.change)]

    def show(self) -> dict[str, PolicyValue]:
        return asdict(self._policy.get())

    def change(self, key: str, value: str) -> dict[str, PolicyValue]:
        self._policy.set({key.removeprefix("core."): value})
        return self.show()
