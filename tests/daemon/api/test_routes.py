"""The routes are an interface: a command of one release may call the daemon of the next."""

import ast
import importlib
import pkgutil
import typing
from pathlib import Path

import msgspec
import pytest

from reflectd import cli
from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.daemon.api import operations
from reflectd.daemon.dashboard import operations as dashboard_operations
from reflectd.daemon.dashboard.operations import BrowseOperations
from tests.support.history import Transcript

# Each route of 0.1.0, with its arguments.
RELEASED = {
    "browse/curve": "lesson",
    "browse/lessons": "text statuses project limit",
    "consolidation/run": "",
    "data/backup": "file",
    "data/doomed": "lessons project cwd",
    "data/forget": "lessons project cwd",
    "data/restore": "file",
    "devices/find": "device",
    "devices/invite": "",
    "devices/join": "code address confirmed",
    "devices/leave": "",
    "devices/peers": "",
    "devices/revoke": "device",
    "devices/sync": "timeout_s",
    "errors/acknowledge": "errors",
    "errors/append": "message source kind severity context",
    "errors/badge": "",
    "errors/listing": "",
    "exchange/bring": "path project cwd",
    "exchange/take": "path form force",
    "health/check": "",
    "health/rebuild": "",
    "learning/estimate": "",
    "learning/extract": "paths retry",
    "learning/extract_later": "",
    "learning/reflect": "window",
    "learning/run": "paths",
    "learning/waiting": "paths",
    "lessons/add": "title body tags project everywhere cwd",
    "lessons/edit": "lesson title body tags project everywhere cwd",
    "lessons/listing": "project every_status only_global cwd",
    "lessons/rate": "lesson useful session project cwd",
    "lessons/restore": "lesson",
    "lessons/search": "text limit project cwd",
    "lessons/show": "lesson history",
    "lifecycle/run": "",
    "matching/reload": "",
    "matching/similar": "text limit project cwd",
    "models/names": "url api_key_env",
    "models/offers": "",
    "models/spending": "days",
    "models/trial": "url name api_key_env agent",
    "patches/approve": "patch",
    "patches/gate": "patch",
    "patches/listing": "",
    "patches/propose": "lessons project enforce cwd",
    "patches/reject": "patch",
    "patches/rollback": "patch",
    "patches/show": "patch",
    "policy/change": "key value",
    "policy/show": "",
    "process/hello": "",
    "process/stop": "",
    "projects/listing": "",
    "projects/merge": "source target cwd",
    "review/decide": "lessons accept keep asked retire",
    "review/queue": "project cwd limit",
    "shared/mark": "lesson change",
    "shared/render": "",
    "shared/show": "",
    "shared/standing": "lesson",
    "stats/show": "days",
    "status/show": "",
    "ui/open": "port",
}
ADDED = {
    "bulk/move",
    "bulk/restore",
    "bulk/retire",
    "data/losses",
    "devices/revoked",
    "impact/show",
    "models/installed",
    "models/served",
    "pause/begin",
    "pause/end",
    "projects/keep_local",
    "projects/sync",
    "review/answer",
    "review/undo",
}

DECLARED = {route: name for name, route in vars(routes).items() if isinstance(route, routes.Route)}
ON_THE_SOCKET = {route for route in DECLARED if not route.startswith("browse/")}


def reply_type(route):
    """The module imports the types only for mypy, so its imports are run here."""
    module = ast.parse(Path(routes.__file__).read_text())
    guarded = next(node for node in module.body if isinstance(node, ast.If))
    names = dict(vars(routes))
    exec(compile(ast.Module(guarded.body, []), routes.__file__, "exec"), names)
    return typing.get_args(typing.get_type_hints(routes, names)[DECLARED[route]])[0]


def test_the_routes_are_those_listed():
    assert set(DECLARED) == set(RELEASED) | ADDED


def test_the_daemon_serves_every_route_with_its_released_arguments(machine):
    for route in sorted(ON_THE_SOCKET):
        for argument in RELEASED.get(route, "").split() or [None]:
            # The unknown argument comes last and is always refused, so nothing runs.
            with pytest.raises(ReflectdError, match="cannot use this request") as refusal:
                machine.call(route, **({argument: None} if argument else {}), no_such_argument=1)
            assert f"unknown field `{argument}`" not in str(refusal.value), route


def test_the_dashboard_serves_the_rest():
    served = {endpoint.route for endpoint in BrowseOperations(None, None).endpoints()}
    assert served == set(DECLARED) - ON_THE_SOCKET


def test_a_method_is_not_a_route_unless_it_is_listed(machine):
    with pytest.raises(ReflectdError, match="cannot do lessons/endpoints"):
        machine.call("lessons/endpoints")


def test_replies_have_exactly_the_declared_keys(machine):
    """mypy cannot check values that come from the database, or how a reply is encoded."""
    Transcript(machine.home).person("Always run migrations with `make migrate`.").agent("I will.")
    lesson = machine.add("Use pnpm, not npm", "--global", "--stops", "npm install")
    calls = {
        "learning/waiting": {},
        "learning/run": {},
        "lifecycle/run": {},
        "consolidation/run": {},
        "lessons/show": {"lesson": lesson, "history": True},
        "lessons/listing": {"every_status": True},
        "pause/begin": {"seconds": 60},
        "status/show": {},
        "policy/show": {},
    }
    for route, arguments in calls.items():
        reply = machine.call(route, **arguments)
        # Converting drops the keys that are not declared, and refuses a missing one or a wrong type.
        assert reply and msgspec.convert(reply, reply_type(route)) == reply, route


def accepted_arguments():
    """The struct of each route's arguments, by the route's name in `routes`."""
    names = [each.name for each in pkgutil.iter_modules(operations.__path__, f"{operations.__name__}.")]
    modules = [*map(importlib.import_module, names), dashboard_operations]
    groups = {each for module in modules for each in vars(module).values() if hasattr(each, "endpoints")}
    # Listing the endpoints needs none of a group's collaborators.
    return {DECLARED[each.route]: each.arguments for group in groups for each in object.__new__(group).endpoints()}


def requests_in(source):
    """The route's name and the keywords of each `call` and `ask`. A `**` appears as the keyword "**"."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name("call" | "ask"), args=[route, *_]):
                yield ast.unparse(route).removeprefix("routes."), {each.arg or "**" for each in node.keywords}


def mistakes_in(source):
    for route, given in requests_in(source):
        fields = msgspec.structs.fields(accepted_arguments()[route])
        yield from (f"{route} does not take {name}" for name in given - {field.name for field in fields})
        yield from (f"{route} needs {field.name}" for field in fields if field.required and field.name not in given)


def test_commands_send_the_arguments_that_their_routes_take():
    """mypy cannot check this, since `call` takes any keywords."""
    sources = [path.read_text() for path in Path(cli.__file__).parent.rglob("*.py")]
    assert sum(len(list(requests_in(source))) for source in sources) > len(ON_THE_SOCKET) / 2
    assert [mistake for source in sources for mistake in mistakes_in(source)] == []


@pytest.mark.parametrize(
    ("source", "mistake"),
    [
        ("call(routes.LESSONS_SHOW, lesson=name, histroy=True)", "LESSONS_SHOW does not take histroy"),
        ("print(ask(routes.LESSONS_SHOW))", "LESSONS_SHOW needs lesson"),
        ("call(routes.LESSONS_LISTING, **unchecked)", "LESSONS_LISTING does not take **"),
    ],
)
def test_a_wrong_request_in_a_command_would_be_found(source, mistake):
    assert list(mistakes_in(source)) == [mistake]
