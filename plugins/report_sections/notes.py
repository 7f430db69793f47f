"""Splitting of the cells' notes into sentences."""

import pandas as pd


def explode_notes(cells: pd.DataFrame, column: str = "notes") -> pd.DataFrame:
    """Return a row of `cells` for each sentence in `column`, with the sentence in the column `note`."""
    texts = cells.reindex(columns=[column])[column].astype(object).fillna("").astype(str)
    rows = cells[texts != ""].assign(note=texts[texts != ""].str.split(r"(?<=\.) (?=[A-Z])", regex=True))
    rows = rows.explode("note")
    return rows.assign(note=[f"{note.strip().removesuffix('.')}." for note in rows["note"]])
