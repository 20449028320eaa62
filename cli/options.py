"""Options that mean the same on every command."""

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes instead of asking.")
project_option = click.option("--project", metavar="P", help="A project's name, id or directory.")

# For commands whose argument is free text, which may well start with a dash.
FREE_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def refuse_both(project: str | None, everywhere: bool) -> None:
    if project and everywhere:
        raise click.UsageError("Give --project or --global, not both.")
