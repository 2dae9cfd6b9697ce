"""The commands that look after the cache."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from vpbench.cli.flags import Cache
from vpbench.problems import input_error, suggestion

if TYPE_CHECKING:
    from vpbench.engine.upkeep import Item

cache_commands = typer.Typer(help="See what the cache holds, or free some.", no_args_is_help=True)


@cache_commands.command()
def info(cache: Cache = None) -> None:
    """Show the cache's folder, and its size by stage."""
    from vpbench.engine.store import Store
    from vpbench.engine.upkeep import items
    from vpbench.files import size_text

    store = Store.at(cache)
    if not store.root.is_dir():
        print(f"There is no cache at {store.root}")
        return
    free = size_text(shutil.disk_usage(store.root).free)
    _show(f"{store.root}, on a disk with {free} free", items(store))


@cache_commands.command()
def prune(
    cache: Cache = None,
    older_than: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Unused for that long; 0 for all.")
    ] = 30,
    stage: Annotated[
        list[str] | None, typer.Option(help="Only this stage of `cache info`. May be repeated.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Remove nothing.")] = False,
) -> None:
    """Remove what no run has used lately. A run makes again whatever it needs."""
    import vpbench.api  # noqa: F401  (defines every kind of task)
    from vpbench.engine import upkeep
    from vpbench.engine.store import Store
    from vpbench.engine.task import stages

    known = sorted({*stages(), upkeep.UNFINISHED, upkeep.JOBS, upkeep.OBJECTS})
    for name in stage or ():
        if name not in known:
            raise input_error(f"there is no stage {name!r}.{suggestion(name, known)}")
    store = Store.at(cache)
    removed = upkeep.prune(store, older_than, stage or (), dry_run)
    verb = "Would remove" if dry_run else "Removed"
    _show(f"{verb} from {store.root} what was unused for {older_than:g} days", removed)


def _show(title: str, found: Iterable["Item"]) -> None:
    from vpbench.cli.output import show
    from vpbench.files import size_text
    from vpbench.report.tables.table import Table

    sizes: defaultdict[str, list[int]] = defaultdict(list)
    all_sizes = []
    for item in found:
        sizes[item.stage].append(item.size)
        all_sizes.append(item.size)
    largest_first = sorted(sizes.items(), key=lambda row: -sum(row[1]))
    table = Table(title, ["Stage", "Outputs", "Size"], "lrr")
    for stage, stage_sizes in [*largest_first, ("all", all_sizes)]:
        table.rows.append([stage, f"{len(stage_sizes):,}", size_text(sum(stage_sizes))])
    show([table])
