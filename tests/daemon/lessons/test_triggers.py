import pytest

from reflectd.daemon.lessons.triggers import refused_commands


@pytest.mark.parametrize(
    ("title", "commands"),
    [
        ("Use pnpm, never npm", ["npm"]),
        ("Use pnpm, not npm or yarn", ["npm", "yarn"]),
        ("Use uv instead of pip, because it is faster", ["pip"]),
        ("Never use npm in this repo; use pnpm", ["npm"]),
        ("Never run `git push --force`", ["git push --force"]),
        ("Don't run `./deploy.sh` yourself.", ["./deploy.sh"]),
        ("Never use git add -A", ["git add -A"]),
        ("Never run npm install", ["npm install"]),
        ("Never commit with --no-verify", ["--no-verify"]),
        ("Never pass --no-verify to `git commit`", ["git commit --no-verify"]),
        ("Never use npm for publishing", []),
        ("Never run `git push` without asking", []),
        ("Indent with tabs, never spaces", []),
        ("Never use `any`", []),
        ("Never make assumptions", []),
        ("Never use git hooks", []),
        ("Use npm", []),
        ("Never run npm run dev.", ["npm run dev"]),
        ("Never use npm, only pnpm", ["npm"]),
        ("Use pnpm, never npm, in this repo", ["npm"]),
        ("Write new services in Rust, not Go", []),
        ("When on main, never run git rebase", []),
        ("Never run `git commit` (unless I ask)", []),
        ("Tests must poll, not sleep", []),
        ("Use Array.some, not `find`", []),
    ],
)
def test_a_rule_names_a_command_only_if_it_forbids_it_outright(title, commands):
    assert list(refused_commands(title)) == commands
