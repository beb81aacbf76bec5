"""The options that both command lines take."""

import click

rounds = click.option(
    "--rounds", type=click.IntRange(1), default=5, show_default=True, help="Turns per contender."
)
default_allocator = click.option("--default-allocator", is_flag=True, help="Leave malloc as users have it.")
peers = click.option(
    "--peer",
    "peers",
    type=click.Choice(["eager", "inductor", "jax"]),
    multiple=True,
    help="Time only this one of the three peers. Can be repeated.",
)
