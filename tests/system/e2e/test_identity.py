import shutil

from tests.support.clients import bash, hook, opening
from tests.support.exchange import write
from tests.support.history import Transcript, git, repository

RULE = "Build with make shop"


def clone(source, directory, remote):
    git(source, "clone", source, directory)
    git(directory, "remote", "set-url", "origin", remote)
    return directory


def names(machine):
    return [each["name"] for each in machine.json("projects")]


def test_other_addresses_of_a_repository_are_one_project_across_machines(machine, machines):
    desk = machines("desk")
    desk.pair_with(machine)
    write(machine.home / ".ssh/config", "Host work-git\n  HostName git.example.com\n")
    first = repository(machine.home / "shop", "git@work-git:Acme/shop.git")
    project = machine.json("add", RULE, "--project", first)["project_id"]
    machine.run("sync")
    assert RULE in opening(desk, clone(first, desk.home / "shop", "https://git.example.com/ACME/shop"))
    assert opening(desk, repository(desk.home / "other/shop", "https://git.example.com/rival/shop")) == ""
    desk.run("sync")
    assert (
        [each["id"] for each in machine.json("projects")] == [each["id"] for each in desk.json("projects")] == [project]
    )


def test_a_changed_remote_keeps_its_lessons_on_every_machine(machine, machines):
    desk = machines("desk")
    desk.pair_with(machine)
    shop = repository(machine.home / "shop", "git@example.com:old/shop.git")
    machine.add(RULE, "--project", shop)
    git(shop, "remote", "set-url", "origin", "git@example.com:new/store.git")
    machine.run("down")
    assert RULE in opening(machine, shop)
    machine.run("sync")
    for name, remote in (("a", "git@example.com:old/shop.git"), ("b", "git@example.com:new/store.git")):
        assert RULE in opening(desk, clone(shop, desk.home / name, remote))
    [project] = machine.json("projects")
    assert (project["remote"], project["directories"]) == ("example.com/new/store", [str(shop)])


def test_unrelated_repositories_do_not_merge_and_doctor_only_suggests(machine):
    template = repository(machine.home / "template", "git@example.com:acme/template.git")
    for name in ("billing", "search"):
        machine.add(
            f"Started {name}", "--project", clone(template, machine.home / name, "git@example.com:acme/template")
        )
        git(machine.home / name, "remote", "set-url", "origin", f"git@example.com:acme/{name}.git")
    reused = repository(machine.home / "app", "git@example.com:one/app.git")
    machine.add(RULE, "--project", reused)
    shutil.rmtree(reused)
    repository(reused, "git@example.com:two/app.git")
    machine.run("down")
    for name in ("billing", "search", "app"):
        machine.add(f"Only in {name}", "--project", machine.home / name)
    assert names(machine) == ["app", "app", "billing", "search"] and RULE not in opening(machine, reused)
    assert "example.com/two/app" in machine.run("projects").stdout
    report = machine.run("doctor", status=None).stdout
    assert "have the same first commit" in report and "reflectd projects merge" in report


def test_a_lesson_belongs_to_the_directory_in_which_it_was_said(machine):
    shop, ledger = repository(machine.home / "shop"), repository(machine.home / "ledger")
    talk = Transcript(machine.home, shop).person("Always use pnpm.").person("Always use poetry.", cwd=str(ledger))
    machine.run("run")
    talk.person("Always use black.", cwd=str(ledger / "src")).row("assistant", "Looking.", cwd="/tmp")
    machine.run("run")
    found = {each["title"]: each["project"] for each in machine.json("list")}
    assert found == {"Use pnpm": "shop", "Use poetry": "ledger", "Use black": "ledger"}
    assert names(machine) == ["ledger", "shop"]


def test_a_submodule_also_gets_its_superprojects_lessons(machine):
    shop, part = repository(machine.home / "shop"), repository(machine.home / "part", "git@example.com:acme/part.git")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", part, "lib")
    machine.add(RULE, "--project", shop, "--stops", "cmake")
    machine.add("Vendored, so keep changes small", "--project", shop, "--only-path", "lib")
    assert machine.json("add", "Document every part", cwd=shop / "lib")["project"] == "part"
    assert all(text in opening(machine, shop / "lib") for text in (RULE, "Vendored", "every part"))
    assert "stopped" in hook(machine, "PreToolUse", shop / "lib", **bash("cmake ."))
    assert RULE not in opening(machine, part) and "every part" not in opening(machine, shop)


def test_a_deleted_worktree_belongs_to_its_repository(machine):
    shop = repository(machine.home / "shop")
    git(shop, "worktree", "add", beside := machine.home / "feature")
    shutil.rmtree(beside)
    for directory in (
        shop,
        beside,
        f"{shop}.worktrees/x",
        "/gone/cli/.worktrees/2",
        "/gone/cli/.claude/worktrees/a/src",
    ):
        Transcript(machine.home, directory).person("Hello.")
    machine.run("run")
    assert names(machine) == ["cli", "shop"]


def test_a_second_profile_is_read_once_it_is_set_up(machine):
    machine.run("up", "--offline")
    Transcript(machine.home).person("Always deploy with helmfile.")
    (machine.home / ".claude").rename(profile := machine.home / ".claude-work")
    Transcript(machine.home).person("Always use pnpm.")
    assert f"CLAUDE_CONFIG_DIR={profile} reflectd setup claude-code" in machine.run("doctor", status=None).stdout
    machine.run("setup", "claude-code", "--yes", CLAUDE_CONFIG_DIR=str(profile))
    machine.run("run")
    assert machine.titles() == ["Deploy with helmfile", "Use pnpm"]
    assert "another profile" not in machine.run("doctor", status=None).stdout
    machine.run("setup", "claude-code", "--remove", "--yes", CLAUDE_CONFIG_DIR=str(profile))
    assert not any(".claude-work" in place for place in machine.json("run")["places"])


def test_a_folder_or_a_template_gives_its_id_to_one_repository_only(machine, machines):
    desk = machines("desk")
    desk.pair_with(machine)
    template = repository(machine.home / "template", address := "git@example.com:acme/template.git")
    for each, name in ((machine, "shop"), (desk, "blog")):
        each.add(f"Started {name}", "--project", checkout := clone(template, each.home / name, address))
        git(checkout, "remote", "set-url", "origin", f"git@example.com:acme/{name}.git")
        each.run("down")
        opening(each, checkout)
        each.add(f"Only in {name}", "--project", checkout)
        each.run("sync")
    for name in ("cart", "wiki"):
        (folder := machine.home / "new").mkdir()
        machine.add(f"Planned {name}", "--project", folder)
        machine.add(f"Only in {name}", "--project", repository(folder, f"git@example.com:acme/{name}.git"))
        folder.rename(machine.home / name)
        machine.run("down")
    assert names(machine) == ["blog", "cart", "shop", "wiki"]
