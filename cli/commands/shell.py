"""Printing a sample settings file and the shell completion scripts."""

from importlib import resources

import click
from click.shell_completion import get_completion_class
from msgspec import to_builtins

from reflectd.cli.options import json_option
from reflectd.cli.views.output import emit, plain, print_json, say, warn
from reflectd.config.loading import load_settings, settings_file
from reflectd.config.paths import Paths


@click.command()
@click.option("--sample", is_flag=True, help="Print a commented settings file with every default.")
@json_option
def settings(sample: bool, as_json: bool) -> None:
    """Print where the settings file is, or a sample of one."""
    if sample:
        text = (resources.files("reflectd.config") / "sample.toml").read_text("utf-8")
        emit(text, as_json, lambda _: click.echo(text, nl=False))
        return
    paths = Paths.from_environment()
    file = str(settings_file(paths))
    if not as_json:
        say(plain(file))
        return
    loaded = load_settings(paths)
    for warning in loaded.warnings:
        warn(warning)
    print_json({"file": file, "settings": to_builtins(loaded.settings)})


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in your shell.

    For bash or zsh, put `eval "$(reflectd completion bash)"` in its start-up file; for fish,
    `reflectd completion fish | source`.
    """
    if script := get_completion_class(shell):
        click.echo(script(context.find_root().command, {}, "reflectd", "_REFLECTD_COMPLETE").source())
