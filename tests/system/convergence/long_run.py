"""The state machine's long mode: `python -m tests.system.convergence.long_run`."""

import time
from collections import Counter

import click

from tests.system.convergence.machine import run

SCHEDULES_PER_SEED = 100


@click.command()
@click.option("--schedules", default=10_000, show_default=True)
@click.option("--seed", default=1, show_default=True, help="The first seed; each gives 100 schedules.")
def main(schedules, seed):
    """Run until that many schedules have passed, or print the shortest one that fails."""
    tally = Counter()
    while tally["schedules"] < schedules:
        click.echo(f"seed {seed}: ", nl=False)
        tally += run(SCHEDULES_PER_SEED, seed)
        click.echo(f"{time.process_time():.0f} s of CPU, {', '.join(f'{n} {name}' for name, n in tally.items())}")
        seed += 1


if __name__ == "__main__":
    main()
