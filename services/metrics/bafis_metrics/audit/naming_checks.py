"""`--column` and `--value` serve all of an audit's tables, so only the audit can find a mistake."""

from difflib import get_close_matches
from pathlib import Path

from bafis.core import suite
from bafis.core.attributes import Attributes
from bafis.core.errors import InputError
from bafis.core.phrases import first_few, listing
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.shell import command_line
from bafis.core.tables import Naming, column_key, quoted, read_table
from bafis.core.tables.vocabulary import column_flag
from bafis_metrics import agreement, labour

COLUMNS_SHOWN = 20


def check_roles(naming: Naming, ports: Ports, attributes: Attributes) -> None:
    known = sorted({*_table_roles(ports), *attributes, *ports.ranker.roles})
    if unknown := [role for role in naming.columns if column_key(role) not in known]:
        fixes = []
        for role in unknown:
            name = naming.columns[role]
            if column_key(name) in known:
                fixes.append(column_flag(column_key(name), role))
            elif close := get_close_matches(column_key(role), known, 1):
                fixes.append(column_flag(close[0], name))
        meant = f"Did you mean {' '.join(fixes)}? " if fixes else ""
        raise InputError(
            f"--column: no table has the role {listing([quoted(role) for role in unknown])}.",
            f"{meant}The roles are: {', '.join(known)}.",
        )
    if empty := [role for role, name in naming.columns.items() if not name.strip()]:
        flags = " ".join(column_flag(role, "NAME") for role in empty)
        raise InputError(f"Nothing is named for {listing(empty)}.", f"Pass {flags}.")


def check_used(naming: Naming, vote_file: Path | None, ports: Ports, progress: Progress) -> None:
    """Once all tables are read: refuses a column that none has, and names what had no effect."""
    if vote_file and any(_unused(naming)):
        _note_votes(naming, vote_file, ports)
    columns, values = _unused(naming)
    reasons, fixes = [], []
    for role, name in columns.items():
        if table := naming.uses.lacking.get(role):
            present = table.frame.columns
            reasons.append(
                f"{column_flag(role, name)}: {table.name} has no column {quoted(name)}; "
                f"its columns are: {first_few(map(quoted, present), COLUMNS_SHOWN)}."
            )
            fixes.append(
                column_flag(role, (*get_close_matches(column_key(name), present), "NAME")[0])
            )
    if reasons:
        raise InputError(" ".join(reasons), f"Pass {' '.join(fixes)}.")
    for role, name in columns.items():
        progress.warn(f"{column_flag(role, name)} is not used: no table of this run has that role.")
    for old in values:
        progress.warn(
            f"{command_line('--value', f'{old}={naming.values[old]}')} is not used: no column "
            f"that was read has the cell {quoted(old)} and takes the new value."
        )


def _table_roles(ports: Ports) -> set[str]:
    return {*ports.importer.roles, *suite.ROLES, *labour.ROLES, *agreement.ROLES}


def _unused(naming: Naming) -> tuple[dict[str, str], list[str]]:
    columns = {column_key(role): name for role, name in naming.columns.items()}
    return (
        {role: name for role, name in columns.items() if role not in naming.uses.roles},
        [old for old in naming.values if old.strip().lower() not in naming.uses.values],
    )


def _note_votes(naming: Naming, path: Path, ports: Ports) -> None:
    """The votes' reader keeps no record of uses, and has checked the roles that are its alone."""
    of_votes, of_tables = set(ports.ranker.roles), _table_roles(ports)
    naming.uses.roles.update(of_votes - of_tables)
    if any(_unused(naming)) and path.is_file():
        table = read_table(path, expect=list(naming.columns.values()))
        naming.find(table, dict.fromkeys(of_votes & of_tables, ()))
        naming.applied(table, table.frame.columns)
