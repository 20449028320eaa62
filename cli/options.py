"""Options that mean the same on every command."""

import click

# Only so that a shell completes file names. Each command reports an unusable path itself.
ANY_PATH = click.Path(readable=False)


def _or_the_groups(context: click.Context, _option: click.Parameter, as_json: bool) -> bool:
    """`policy --json set ...` means the same as `policy set ... --json`."""
    return as_json or bool(context.parent and context.parent.params.get("as_json"))


def not_blank(_context: click.Context, _option: click.Parameter, project: str | None) -> str | None:
    """A script's unset variable must not select the current repository."""
    if project is not None and not project.strip():
        raise click.BadParameter("it is empty. Give a project's name, id or directory.")
    return project


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_or_the_groups, help="Print one JSON value and nothing else."
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes instead of asking.")
project_option = click.option(
    "--project", metavar="P", type=ANY_PATH, callback=not_blank, help="A project's name, id or directory."
)

# For commands whose argument is free text, which may well start with a dash.
FREE_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def refuse_both(project: str | None, everywhere: bool) -> None:
    if project and everywhere:
        raise click.UsageError("Give --project or --global, not both.")
