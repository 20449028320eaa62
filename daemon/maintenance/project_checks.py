"""What `doctor` says about projects and scopes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from reflectd.config.checks import CheckResult
from reflectd.daemon.history.project_registry import ProjectRegistry, is_named_after
from reflectd.daemon.history.project_resolver import IdSource, Project
from reflectd.store.lessons.queries import Lessons
from reflectd.store.log.projects import Projects
from reflectd.sync.reports import PeerStatus

MAX_SUGGESTIONS = 10


def suggest_merges(lessons: Lessons, projects: Projects, registry: ProjectRegistry) -> list[CheckResult]:
    """List the projects that may be one repository. Only a person can tell a rename from a shared template."""
    counts, checkouts = lessons.live_counts_by_project(), registry.checkouts()
    commits = {project: {each.root_commit for each in found.values()} - {None} for project, found in checkouts.items()}
    groups: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for project in sorted(projects.all(), key=lambda each: -counts.get(each.id, 0)):
        for commit in commits.get(project.id, ()):
            groups["have the same first commit", commit].append(project.id)
        groups["have the same name", project.name.casefold()].append(project.id)
    pairs: dict[tuple[str, str], str] = {}
    for (reason, _), (kept, *others) in groups.items():
        for other in others:
            own, theirs = commits.get(kept), commits.get(other)
            if not (own and theirs and own.isdisjoint(theirs)):
                pairs.setdefault((other, kept), reason)
    pairs = _possible_worktrees(checkouts) | pairs
    name = projects.name
    return [
        CheckResult(
            "projects",
            True,
            f"{name(other)} ({other[:8]}) and {name(kept)} ({kept[:8]}) {reason}.",
            f"If they are one repository, run `reflectd projects merge {other[:8]} {kept[:8]}`.",
        )
        for (other, kept), reason in list(pairs.items())[:MAX_SUGGESTIONS]
    ]


def _possible_worktrees(checkouts: Mapping[str, Mapping[str, Project]]) -> dict[tuple[str, str], str]:
    places = [(project, Path(top), each) for project, found in checkouts.items() for top, each in found.items()]
    gone = [(project, path) for project, path, each in places if each.basis is IdSource.DIRECTORY and not path.exists()]
    return {
        (other, kept): "may be a deleted worktree and its repository"
        for other, path in gone
        for kept, top, each in places
        if each.root and kept != other and is_named_after(path, top)
    }


def check_scopes(lessons: Lessons, peers: Sequence[PeerStatus]) -> Iterator[CheckResult]:
    old = [peer.name for peer in peers if peer.knows_scopes is False]
    if old and (count := lessons.scoped_count()):
        what = f"Too old to honour scopes, so agents there get every scoped lesson ({count:,}): {', '.join(old)}."
        yield CheckResult("scopes", False, what, "Upgrade reflectd there.")
