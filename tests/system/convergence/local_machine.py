"""The state machine with local projects. Every ordinary rule also acts on local lessons."""

from contextlib import suppress
from unittest import mock

from hypothesis.stateful import rule

from reflectd.config.errors import ReflectdError
from reflectd.store.log.records import Record
from reflectd.store.model import crdt, ids
from reflectd.store.model.events import Action
from reflectd.sync.protocol import messages
from tests.support.stores import LEDGER, WEBSHOP, learned
from tests.system.convergence.machine import TITLES, Mesh, devices, dice
from tests.system.convergence.model import check_rebuild

PAYROLL, PAYROLLS_ALIAS = "c" * 16, "d" * 16
SECRET = "Secret"


class LocalMesh(Mesh):
    def __init__(self, tally):
        super().__init__(tally)
        self.secrets = {SECRET.encode()} | {form for each in (PAYROLL, PAYROLLS_ALIAS) for form in _forms(each)}
        self.sent = set()
        encode = messages.encode
        self.tap = mock.patch.object(messages, "encode", lambda each: self.sent.add(data := encode(each)) or data)
        self.tap.start()

    def teardown(self):
        try:
            super().teardown()
        finally:
            self.tap.stop()

    def _check_convergence(self):
        net = self.net
        net.heal()
        assert len({node.log.digest() for node in net.nodes}) == 1, "the devices hold different records"
        moved = net.records_moved
        net.connect_all()
        net.settle()
        assert net.records_moved == moved, "records moved after convergence"
        self.secrets.update(
            each for node in net.nodes for each in node.store.logs.local.ids() if not node.log.has(each)
        )
        said = b"".join(map(_in_plain, self.sent))
        assert not [each for each in self.secrets if each in said], "something local was in a message"
        for node in net.nodes:
            check_rebuild(node.store)
        self.tally["schedules"] += 1
        self.tally["local records"] += sum(len(node.store.logs.local.ids()) for node in net.nodes)

    def _keep(self, node, project):
        if not node.store.projects.is_local(project):
            node.store.projects.set_local(project, True)

    def _note_secret(self, lesson):
        self.secrets.update(_forms(ids.family(lesson)))

    @rule(device=devices, roll=dice)
    def learn_locally(self, device, roll):
        """A lesson of its own or a global one, which may repeat or replace one that is shared."""
        node = self._begin(device, roll)
        store, origin = node.store, self.random.choice((PAYROLL, PAYROLL, LEDGER))
        self._keep(node, origin)
        if origin == PAYROLL:
            store.projects.register(PAYROLL, f"{SECRET} payroll")
        title = self.random.choice((self._unique(SECRET), self.random.choice(TITLES)))
        draft = learned(
            title,
            conversation=self._unique(SECRET),
            quote=self._unique(SECRET),
            project=self.random.choice((origin, None)),
            state=self.random.choice(("active", "active", "proposed")),
        )
        older = [self._lesson(node)] if self.random.random() < 0.4 else []
        with store.locality.learning_in(origin):
            result = store.upserter.learn(draft, supersedes=older)
        if SECRET in title:
            self._note_secret(result.id)
        self.tally["local lessons"] += 1

    @rule(device=devices, roll=dice)
    def work_locally(self, device, roll):
        node = self._begin(device, roll)
        self._keep(node, PAYROLL)
        if self.random.random() < 0.2:
            node.store.projects.alias(PAYROLLS_ALIAS, PAYROLL)
        node.store.usage.mark_active(PAYROLL)
        for action in (Action.INJECT, self.random.choice((Action.USEFUL, Action.NOT_USEFUL))):
            node.store.usage.record([(self._lesson(node), action), (self._lesson(node), action)], "c1", PAYROLL)
        self.tally["local work"] += 1

    @rule(device=devices, roll=dice)
    def switch(self, device, roll):
        node = self._begin(device, roll)
        node.store.projects.set_local(self.random.choice((WEBSHOP, LEDGER)), self.random.random() < 0.6)
        self.tally["switches"] += 1

    @rule(device=devices, roll=dice)
    def move_in(self, device, roll):
        node = self._begin(device, roll)
        self._keep(node, PAYROLL)
        with suppress(ReflectdError):  # it has a successor
            self._note_secret(node.store.editor.edit(self._lesson(node), project=PAYROLL, body=self._unique(SECRET)))
            self.tally["moves"] += 1

    def _judge(self, node, lesson, action, conversation):
        node.store.usage.record([(lesson, action)], conversation)

    def _edit(self, node, lesson):
        is_kept = node.store.locality.keeps([lesson])
        with suppress(ReflectdError):
            edited = node.store.editor.edit(lesson, body=self._unique(SECRET if is_kept else "Edit"))
            self.tally["copies"] += edited != lesson


def _forms(hexadecimal):
    return hexadecimal.encode(), bytes.fromhex(hexadecimal)


def _in_plain(data):
    """A message, and the values of the records in it, which may be compressed."""
    try:
        records = getattr(messages.decode(messages.FROM_PEER, data), "records", ())
    except messages.ProtocolError:  # one of pairing
        records = ()
    values = [
        part for each in records for item in crdt.read_standalone(Record.decode(each).change).items() for part in item
    ]
    return data + b"".join(each if isinstance(each, bytes) else str(each).encode() for each in values)
