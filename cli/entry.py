"""The `reflectd` command."""


def main() -> None:
    from reflectd.cli.app import run

    run()
