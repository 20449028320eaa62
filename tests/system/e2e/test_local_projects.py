import json

import pytest

from tests.support.clients import attribute, bash, call_tool, hook, opening
from tests.support.exchange import write
from tests.support.extraction import NOTHING, lesson, lessons
from tests.support.history import START, Transcript, git, repository
from tests.support.scripted_model import ScriptedModel
from tests.support.traces import traces

RULE = "Keep commit subjects short"


@pytest.fixture
def work(machines):
    machine = machines("work")
    machine.project = repository(machine.home / "zebrapay", "git@git.zebra.example:Zebra/zebrapay.git")
    return machine


def project_named(machine, name="zebrapay"):
    return next(each for each in machine.json("projects") if each["name"] == name)


def local_ids(machine):
    project = project_named(machine)
    return [
        project["id"],
        *project["aliases"],
        *(each["id"] for each in machine.json("list", "--all") if each["local"]),
    ]


def converge(*group):
    for machine in (*group, *group):
        machine.run("sync")
    assert len({machine.json("status")["digest"] for machine in group}) == 1


def model(request):
    """It repeats whatever it is shown of the local project."""
    if "insights" in request.instructions and "evidence" in request.instructions:
        evidence = [{"episode": number, "quote": "staging box"} for number in (1, 2, 3)]
        title = "Zebra insight on staging" if "zebra" in request.text.lower() else "Staging is slow to reach"
        return {"insights": [{"title": title, "evidence": evidence}]}
    if "duplicates" in request.instructions:
        return {"duplicates": [{"lessons": [1, 2]}], "outdated": []}
    if "zebra" in request.text.lower():
        return lessons(lesson("Reach zebra staging over the VPN", "staging box", scope="global"))
    return NOTHING


def use_every_route(work, shared):
    project = work.project
    own = work.add("Zebra payslips are signed", "--project", project, "--stops", "zebractl push")
    work.run("add", "Zebra habits hold everywhere", "--global", cwd=project)
    work.run("edit", own, "--body", "With the zebra key.", "--tag", "zebratag")
    work.run("rate", own, "useful", cwd=project)
    work.run("rate", shared, "useful", "--session", "rated", cwd=project)
    work.run("import", write(work.home / "in.jsonl", '{"title": "Zebra import"}'), "--project", project)

    assert "Zebra payslips" in hook(work, "SessionStart", project, source="startup")
    assert "learned" in hook(work, "UserPromptSubmit", project, prompt="From now on use zebrapm, never npm.")
    hook(work, "UserPromptSubmit", project, prompt="In all my projects, always indent with zebrafmt.")
    hook(work, "UserPromptSubmit", project, prompt=f"In all my projects, always {RULE.lower()}, because zebra says so.")
    assert "stopped" in hook(work, "PreToolUse", project, **bash("zebractl push"))
    added = {
        "Zebra ledgers close monthly": {},
        "Zebra reviews need two people": {"scope": "global"},
        "Zebra commits may be long": {"scope": "global", "supersedes": shared},
    }
    for title, arguments in added.items():
        assert "Added" in call_tool(work, "add_lesson", "a1", project, title=title, **arguments)[0]
    assert "Recorded 2" in call_tool(work, "rate_lessons", "a2", project, useful=[own, shared])[0]
    assert "Zebra" in call_tool(work, "search_lessons", "a3", project, query="payslips")[0]
    assert attribute(work, shared, "judge_useful", "a4", "zebrapay")["recorded"] == 1

    for number in range(2):
        talk = Transcript(work.home, project, at=START + 60 * number).person("The zebra staging box needs the VPN.")
        talk.command("zebractl --no-such", "zebractl: unrecognized argument: --no-such", 2)
        Transcript(work.home, "/demo/blog", at=START + 60 * number).person(f"The staging box is slow, try {number}.")
    moved = Transcript(work.home, "/demo/blog").person("Look around.")
    moved.person("Always build with zebramake.", cwd=str(project))
    write(talk.path.parent / "memory/MEMORY.md", "- Zebra memory of the payroll run\n")
    work.run("run")
    work.run("reflect")
    work.run("review", "accept", *(each["id"] for each in work.json("review") if "Zebra" in each["title"]))
    work.run("consolidate")
    work.run("shared", "pin", own, status=1)
    work.run("forget", work.add("Zebra mistake", "--project", project), "--yes")
    git(project, "remote", "set-url", "origin", "https://git.zebra.example/renamed/zebrapay")
    work.run("down")
    assert "Zebra payslips" in opening(work, project)
    work.run("lifecycle")
    work.run("doctor", "--rebuild", status=None)


def test_no_trace_reaches_machines_that_are_paired_before_or_after(work, machines):
    before, after = machines("before"), machines("after")
    with ScriptedModel(otherwise=model) as server:
        work.configure(model=server.settings)
        before.pair_with(work)
        shared = before.add(RULE)
        converge(before, work)
        assert "already hold" not in work.run("projects", "local", work.project).stdout
        use_every_route(work, shared)
    after.pair_with(before)
    converge(work, before, after)

    held = " ".join(work.titles("--all")).lower()
    found = ("zebrapm", "zebrafmt", "zebramake", "zebractl", "zebra memory", "zebra insight", "zebra staging", "import")
    assert [each for each in found if each not in held] == []
    secrets = ["zebra", *local_ids(work)]
    assert traces(work, *secrets) == secrets
    assert traces(before, *secrets) == traces(after, *secrets) == []
    # Verdicts on a global lesson count everywhere, and what replaced it in the local project only there.
    there, here = after.json("show", shared), work.json("show", shared)
    assert (there["status"], here["status"]) == ("active", "superseded") and there["strength"] == here["strength"] >= 60
    assert "Staging is slow to reach" in after.titles("--all")


def test_before_the_first_pairing_what_a_project_holds_becomes_local_too(work, machines):
    laptop, shared = machines("laptop"), work.add(RULE)
    Transcript(work.home, work.project).person("Always use zebrapm. In all my projects, always run zebralint.")
    Transcript(work.home, "/demo/blog").person("Always use pnpm.")
    work.run("run")
    assert RULE in opening(work, work.project)
    work.run("rate", shared, "useful", cwd=work.project)
    work.run("backup", earlier := work.home / "earlier.db")
    strengths = {each["title"]: each["strength"] for each in work.json("list")}
    assert "zebrapay" in work.run("invite").stdout

    assert work.json("projects", "local", "zebrapay")["already_shared"] == {"lessons": 0, "name": False}
    work.run("backup", "restore", earlier)
    laptop.pair_with(work)
    converge(work, laptop)
    assert {each["title"]: each["strength"] for each in work.json("list")} == strengths
    assert {each["title"]: each["strength"] for each in laptop.json("list")} == {RULE: 40, "Use pnpm": 30}
    assert traces(laptop, "zebra", *local_ids(work)) == []


def test_what_was_shared_keeps_syncing_and_an_edit_makes_a_local_copy(work, machines):
    laptop = machines("laptop")
    laptop.pair_with(work)
    first = work.add("Sign payslips", "--project", work.project)
    work.run("rate", first, "useful")
    told = work.run("projects", "local", "zebrapay").stdout
    assert "already hold its name and 1 lesson" in told and "erases its lessons everywhere" in told

    copy = work.json("edit", first, "--body", "With the quagga key.")
    assert (copy["copy_of"], copy["local"], copy["strength"]) == (first, True, 40)
    converge(work, laptop)
    laptop.add("From the laptop", "--project", "zebrapay")
    converge(work, laptop)
    assert work.titles() == laptop.titles() == ["From the laptop", "Sign payslips"]
    assert traces(laptop, "quagga", copy["id"]) == []

    work.add("Still private", "--project", "zebrapay")
    moved = work.json("edit", copy["id"], "--global")
    assert work.json("projects", "sync", "zebrapay")["still_local"] == 1
    work.add("Shared again", "--project", "zebrapay")
    converge(work, laptop)
    assert laptop.json("show", moved["id"])["body"] == "With the quagga key." and moved["id"] != copy["id"]
    assert "Shared again" in laptop.titles() and traces(laptop, "Still private") == []
    work.run("projects", "sync", "zebrapay", "--with-lessons")
    converge(work, laptop)
    assert "Still private" in laptop.titles() and work.titles().count("Still private") == 1


def test_it_stays_local_in_a_backup_an_export_and_a_store_that_was_lost(work, machines):
    laptop, restored, imported = machines("laptop"), machines("restored"), machines("imported")
    for machine in (work, restored, imported):
        machine.pair_with(laptop)
    work.run("projects", "local", work.project)
    Transcript(work.home, work.project).person("Always use zebrapm.")
    work.run("run")
    work.add(RULE)
    work.run("backup", backup := work.home / "backup.db")
    export = work.home / "out.jsonl"
    assert "1 local lesson" in work.run("export", export, "--project", "zebrapay").stdout
    assert json.loads(export.read_text())["title"] == "Use zebrapm"

    restored.run("backup", "restore", backup)
    imported.run("import", export)
    work.run("down")
    for path in work.data.glob("reflectd.db*"):
        path.unlink()
    work.run("run")
    converge(work, restored, imported, laptop)
    for machine in (work, restored, imported):
        assert project_named(machine)["local"] and machine.titles() == [RULE, "Use zebrapm"]
    assert traces(laptop, "zebra", *local_ids(work)) == []


def test_what_first_turns_up_inside_a_local_project_is_local(work):
    clients = work.home / "clients"
    inner = repository(clients / "okapi", "git@example.com:okapi/okapi.git")
    work.run("projects", "local", clients)
    opening(work, inner)
    assert project_named(work, "okapi")["local"]
    assert not work.json("add", "Shared", "--project", work.project)["local"]


def shared_traces(work, laptop):
    converge(work, laptop)
    return traces(laptop, "zebra")


def new_remote(work):
    git(work.project, "remote", "set-url", "origin", "git@example.com:payroll/zebrapay.git")
    return work.project


def new_root_commit(work):
    git(work.project, "remote", "remove", "origin")
    git(work.project, "commit", "--amend", "--allow-empty", "-m", "Again")
    return work.project


def new_remote_and_folder(work):
    return new_remote(work).rename(work.home / "zebrawages")


@pytest.mark.parametrize(
    "change", [new_remote, new_root_commit, new_remote_and_folder, lambda work: f"{work.project}-removed-worktree"]
)
def test_a_local_checkout_that_gets_another_id_stays_local(work, machines, change):
    Transcript(work.home, work.project).person("Hello.")
    work.run("run")
    work.run("projects", "local", work.project)
    (laptop := machines("laptop")).pair_with(work)
    Transcript(work.home, change(work)).person("Always use zebrapm.")
    work.run("run")
    assert work.titles() == ["Use zebrapm"] and shared_traces(work, laptop) == []


def test_a_backup_from_before_it_was_local_does_not_share_it_from_a_store_that_was_lost(work, machines):
    work.add("Zebra payslips", "--project", work.project)
    work.add(RULE)
    work.run("backup", earlier := work.home / "earlier.db")
    work.run("projects", "local", "zebrapay")
    (laptop := machines("laptop")).pair_with(work)
    work.run("down")
    for path in work.data.glob("reflectd.db*"):
        path.unlink()
    work.run("backup", "restore", earlier)
    assert work.titles() == [RULE, "Zebra payslips"] and shared_traces(work, laptop) == []


def test_known_projects_inside_it_or_merged_into_it_become_local_with_it(work, machines):
    for name in ("clients/zebrashop", "zebra-old"):
        work.add(f"Zebra in {name}", "--project", repository(work.home / name))
    assert work.json("projects", "local", work.home / "clients")["inside"] == ["zebrashop"]
    work.run("projects", "merge", "zebra-old", "zebrashop")
    (laptop := machines("laptop")).pair_with(work)
    assert len(work.titles()) == 2 and shared_traces(work, laptop) == []


def test_plain_folders_edits_and_imports_get_nothing_out(work, machines):
    (laptop := machines("laptop")).pair_with(work)
    shared, plain, scratch = work.add(RULE), work.home / "jobs/zebrabooks", work.home / "scratch"
    notes = write(plain / "notes.jsonl", '{"title": "Zebra note"}')
    for directory in (plain, work.project):
        work.run("projects", "local", directory)
    Transcript(work.home, plain.parent).person("Hello.").person("Always use zebrabook.", cwd=str(plain))
    Transcript(work.home, work.project).person("Hello.").person("Always use zebrapm.", cwd=str(scratch))
    work.run("run")
    for directory, prompt in ((work.project, "Hello."), (scratch, "Hi."), (scratch, "Always use zebralint.")):
        hook(work, "UserPromptSubmit", directory, prompt=prompt)
    work.run("import", notes)
    copy = work.json("edit", shared, "--body", "As zebra does.", cwd=work.project)["id"]
    assert len(work.titles()) == 5 and shared_traces(work, laptop) == []
    work.run("forget", copy, "--yes")
    converge(work, laptop)
    assert laptop.titles() == [RULE] and RULE in work.titles()


def test_a_first_join_offers_projects_whose_history_is_unread(work, machines):
    laptop = machines("laptop")
    for directory, tool in ((work.project, "zebrapm"), ("/demo/blog", "pnpm")):
        Transcript(work.home, directory).person(f"Always use {tool}.")
    invitation = laptop.json("invite")
    said = work.at_terminal("join", invitation["code"], "--address", invitation["addresses"][0], typed="zebrapay\n")
    assert "Keep any on this machine?" in said and "zebrapay is local" in said
    work.run("run")
    assert shared_traces(work, laptop) == [] and laptop.titles() == ["Use pnpm"]


def test_the_first_up_asks_which_projects_to_leave_out_and_which_to_keep(work):
    for count, directory in enumerate(("/demo/blog", work.project, "/demo/diary"), 1):
        for _ in range(count):
            Transcript(work.home, directory).person("Hello.")
    work.at_terminal("up", "--offline", typed="1\n2\n" + "n\n" * 3)
    assert {each["name"]: each["local"] for each in work.json("projects")} == {"blog": False, "zebrapay": True}
