"""Finding a lesson's scope (a machine, an operating system or a path) in the person's words or in a command."""

import re
from collections.abc import Iterator

from reflectd.daemon.text.patterns import pattern
from reflectd.daemon.text.shell import invocations
from reflectd.store.model.drafts import Only

_ON = r"""(?:on|under) (?:(?P<machine>this (?:machine|laptop|computer|box|host|desktop|workstation))
    |(?:(?:my|a|the|this) )?(?:(?P<macos>mac ?os(?: x)?|os ?x|mac(?:book)?s?)|(?P<linux>linux|ubuntu|debian|fedora)))
    (?: (?:machines?|laptops?|box(?:es)?))?(?![\w/'-])"""
_PACKAGE = r"(?P<package>this (?:package|crate|folder|directory))\b"
_FOLDER = r"`?(?:\./)?(?P<path>{}(?:/[\w@-]+(?:\.[\w-]+)*)+)/?`?(?![\w/*])"
# At the start of a clause, such a phrase gives the scope. Later it may be the object: "always test on Linux".
LEADING_SCOPE = pattern(
    rf"^(?:(?:when|only) )?(?:{_ON}|(?:in|under|inside|within) (?:{_PACKAGE}|{_FOLDER.format(r'[a-z][a-z0-9_-]*')}))"
)
_ANYWHERE = pattern(
    rf"\b(?:{_ON}|(?:in|for|under) (?:{_PACKAGE}|{_FOLDER.format('(?:packages|apps|services|crates)')}))"
)
_CHOOSES = pattern(r"(?:never |don't |do not )?(?:use|prefer|name)\b")
_SYSTEM = pattern(r"\b(?:mac ?os|os ?x|macs?|linux|ubuntu|windows)\b")
_CLAUSE = re.compile(r"(?<=[,:;.!]) +")
# Paths that say nothing about one machine: they are either standard or temporary.
_COMMON = re.compile(r"/(?:usr/)?s?bin(?:/|$)|/(?:dev|tmp|proc|var/folders|private)(?:/|$)")
_HOME = re.compile(r"^(?:/(?:home|Users)/[^/]+|/root|\$HOME)(?=/)")


def stated_scope(quote: str, title: str, machine: str, here: str) -> Only:
    """The scope that a quote states. `here` is the directory in which it was said, relative to the repository."""
    clauses = _CLAUSE.split(quote.strip())
    found = [match for clause in clauses if (match := LEADING_SCOPE.match(clause))]
    if not found and _CHOOSES.match(title):
        found = list(_ANYWHERE.finditer(quote))
    if len(found) != 1 or len(_SYSTEM.findall(quote)) > 1:  # a rule that compares places holds in all of them
        return Only()
    [match] = found
    system = "macos" if match["macos"] else "linux" if match["linux"] else ""
    return Only(machine if match["machine"] else "", system, here if match["package"] else match["path"] or "")


def with_tilde(path: str) -> str:
    """`path` with a leading home directory written as `~`."""
    return _HOME.sub("~", path)


def fixed_paths(command: str) -> Iterator[str]:
    """The absolute paths of programs and in variables that another machine may not have."""
    for call in invocations(command):
        values = (part for value in call.variables.values() for part in value.split(":"))
        for path in map(with_tilde, (call.argv[0], call.sourced, *values)):
            if re.match(r"~/|/[\w.@-]+/", path) and not _COMMON.match(path):
                yield path
