"""The catalog's curves, for the terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from rich.console import Group

from tco.catalog.curves import Entry, catalog_findings
from tco.report.sentences import catalog, warning_documents  # noqa: F401 (loaded alone, it spares the other areas)
from tco.report.terminal_parts import bullets, figures_table, plain, warnings
from tco.report.wording import money


def catalog_document(entries: Sequence[Entry], words: Sequence[str]) -> dict[str, Any]:
    curves = [
        {
            "id": entry.id,
            "model": entry.model,
            "hardware": entry.hardware,
            "device": entry.device,
            "precision": entry.precision,
            "server": entry.server,
            "hourly_cost": entry.price.hourly / entry.replicas_per_instance,
            "price_source": entry.price_source,
            "priced_on": entry.price.priced_on.isoformat(),
            "instance": entry.instance,
            "instance_hourly_cost": entry.price.hourly,
            "replicas_per_instance": entry.replicas_per_instance,
            "ran_on_instance": entry.ran_on_it,
            "credit": entry.credit,
            "licence": entry.licence,
            "measured_on": entry.measured_on.isoformat() if entry.measured_on else None,
            "added_on": entry.added_on.isoformat(),
            "caveats": entry.caveats,
        }
        for entry in entries
    ]
    return {"schema": 1, "curves": curves, "warnings": warning_documents(catalog_findings(entries, words))}


def catalog_report(entries: Sequence[Entry], words: Sequence[str]) -> Group:
    findings = warnings(catalog_findings(entries, words))
    if not entries:
        return Group(plain("No curve matches."), findings)
    table = figures_table("Id", "An hour")
    table.add_column("Priced as", overflow="fold")
    for entry in entries:
        share = f" ({entry.replicas_per_instance})" * (entry.replicas_per_instance > 1)
        instance = entry.instance.replace("Standard_", "") + "*" * (not entry.ran_on_it) + share
        table.add_row(plain(entry.id), plain(money(entry.price.hourly, "USD")), plain(instance))
    notes = [
        "* It ran on another machine with the same devices." * any(not each.ran_on_it for each in entries),
        "In brackets: the replicas that one instance holds." * any(each.replicas_per_instance > 1 for each in entries),
        f"{len(entries):,} curves, measured by other people. Give an id for its credit and caveats."
        * (len(entries) > 1),
        f"Rank a model's curves and hosted APIs with: tco compare --model {entries[0].model}",
    ]
    details = [_details(entries[0])] if len(entries) == 1 else []
    return Group(table, *details, plain(""), *(plain(note, "dim") for note in notes if note), findings)


def _details(entry: Entry) -> Group:
    measured = f"on {entry.measured_on}" if entry.measured_on else "on an unknown date: its source gives none"
    return bullets(
        f"catalog:{entry.id}",
        [
            f"{entry.model} in {entry.precision or 'a precision not stated'} on {entry.hardware}.",
            f"Served by {entry.server}, and measured {measured}.",
            f"Credit: {entry.credit}.",
            f"Licence: {entry.licence}.",
            f"Price on {entry.price.priced_on}: {entry.price_source}.",
            entry.caveats,
        ],
    )
