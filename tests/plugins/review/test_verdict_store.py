"""The verdict file: durability, following rows through edits, and importing spreadsheets."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from noisesweep import NoisesweepError
from noisesweep.cli import main
from noisesweep.data.load import read_dataset
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.verdicts.matching import compute_content_digests
from noisesweep.plugins._shared.verdicts.store import SKIPPED, RowVerdict, VerdictStore
from noisesweep.plugins.audit.directory import describe_source
from noisesweep.plugins.review.directory import read_verified_dataset


def open_store(directory, frame=None, **options):
    path = directory / "parts.csv"
    if frame is not None:
        frame.to_csv(path, index=False)
    dataset = read_dataset(path, ReadOptions(**options))
    return VerdictStore(directory, dataset, describe_source(dataset))


def append_labels(store, labels, strategy="suspects"):
    verdicts = [RowVerdict(row, store.classes.get_loc(label), strategy) for row, label in labels.items()]
    with store.lock():
        return store.append_verdicts(verdicts)


def import_text(store, text):
    (path := store.path.with_name("verified.csv")).write_text(text)
    store.import_spreadsheet(path)
    return store.get_verified_labels().to_dict()


def test_last_verdict_applies_unless_it_is_undone_or_a_skip(tmp_path, parts):
    store = open_store(tmp_path, parts)
    assert store.get_verified_labels().empty and not store.path.exists()
    append_labels(store, {3: "nut", 5: "nut"})
    undone_id, _ = append_labels(store, {3: "bolt", 5: "bolt"})
    with store.lock():
        store.undo_verdict(undone_id)
        store.append_verdicts([RowVerdict(5, SKIPPED), RowVerdict(6, SKIPPED)])
    assert open_store(tmp_path).get_verified_labels().to_dict() == {3: "nut", 5: "bolt"}
    assert open_store(tmp_path).verdicts == store.verdicts


def test_version_1_file_is_read(tmp_path):
    frame = pd.DataFrame({"size": [2.5, 1.5, None], "colour": ["red", "blue", "red"], "kind": list("aab")})
    assert compute_content_digests(frame[["colour", "size"]])[1] == "879f614cee97e108"
    source = {"path": "x.csv", "sha256": "0", "sheet": None, "target": "kind", "columns": ["colour", "size"]}
    verdict = {"time": "2027-01-08T00:00:00+00:00", "source": "s", "line": 9, "ids": [], "copy_index": 0}
    records = [
        {"format": "noisesweep-verdicts", "version": 1},
        {"type": "source", "id": "s", **source, "id_columns": [], "row_count": 8, "population": "0"},
        {"type": "verdict", "id": "v", **verdict, "content": "879f614cee97e108"}
        | {"label": "a", "true_label": "b", "strategy": "suspects", "control": 0, "unknown_key": 1},
    ]
    (tmp_path / "verdicts.jsonl").write_text("\ufeff" + "\r\n".join(map(json.dumps, records)))
    store = open_store(tmp_path, frame)
    append_labels(store, {0: "a"})
    assert open_store(tmp_path).get_verified_labels().to_dict() == {0: "a", 1: "b"}


def test_write_that_is_interrupted_at_any_byte_loses_no_earlier_verdict(tmp_path, parts):
    store = open_store(tmp_path, parts)
    append_labels(store, {1: "nut"})
    first_size = store.path.stat().st_size
    append_labels(store, {2: "nut"})
    content = store.path.read_bytes()
    for size in [*range(0, len(content) - 1, 23), first_size - 1, first_size]:
        store.path.write_bytes(content[:size])
        append_labels(store, {7: "bolt"})
        expected = {1: "nut", 7: "bolt"} if size >= first_size - 1 else {7: "bolt"}
        assert store.get_verified_labels().to_dict() == expected
        assert all(map(json.loads, store.path.read_bytes().splitlines()))


def test_full_disk_is_reported_and_leaves_the_file_unchanged(tmp_path, parts, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = open_store(tmp_path, parts)
    append_labels(store, {1: "nut"})
    content = store.path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(NoisesweepError, match="No space left"):
        patch.setattr(os, "fsync", raise_disk_full)
        append_labels(store, {2: "nut"})
    assert store.path.read_bytes() == content and len(store.verdicts) == 1
    append_labels(store, {3: "nut"})
    assert open_store(tmp_path).get_verified_labels().index.tolist() == [1, 3]


def test_concurrent_writers_lose_no_verdict(tmp_path, parts):
    stores = [open_store(tmp_path, parts) for _ in range(2)]

    def append_rows(first_row):
        for row in range(first_row, 30, 2):
            append_labels(stores[first_row], {row: "nut"})

    with ThreadPoolExecutor() as executor:
        list(executor.map(append_rows, range(2)))
    assert open_store(tmp_path).get_verified_labels().index.tolist() == list(range(30))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"version": 1', b'"version": 2', "Upgrade"), (b'"line":', b'"line"', "line 3"), (b"{", b"", "line 1")],
)
def test_unknown_version_and_corrupt_line_are_refused(tmp_path, parts, old, new, message):
    append_labels(store := open_store(tmp_path, parts), {1: "nut"})
    store.path.write_bytes(store.path.read_bytes().replace(old, new))
    with pytest.raises(NoisesweepError, match=message):
        open_store(tmp_path)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.iloc[2:, ::-1].assign(depth=frame["width"] ** 2),
        lambda frame: frame.assign(kind=frame["kind"].mask(frame.index == 10, "nut")),
        lambda frame: frame.iloc[1:].assign(id=frame["id"].to_numpy()[:-1]) if "id" in frame else frame,
    ],
    ids=["shuffled", "other_rows_and_columns", "relabelled", "renumbered"],
)
def test_verdicts_follow_their_rows(tmp_path, parts, edit, has_ids):
    frame, labels = parts if has_ids else parts.drop(columns="id"), {10: "nut", 20: "bolt", 30: "=washer"}
    append_labels(open_store(tmp_path, frame), labels)
    verified = open_store(tmp_path, edited := edit(frame), target="kind").get_verified_labels()
    assert dict(zip(edited.index[verified.index], verified, strict=True)) == labels


def test_edited_row_is_followed_by_id_and_deleted_row_is_reported(tmp_path, parts):
    append_labels(open_store(tmp_path, parts), {10: "nut", 20: "bolt", 30: "nut"})
    parts.loc[20, "width"] = 1.2345
    store = open_store(tmp_path, parts.drop(index=10))
    assert store.get_verified_labels().to_dict() == {19: "bolt", 29: "nut"}
    assert "formerly on line 12" in store.notes[0]


def test_copies_are_distinguished_by_label(tmp_path, parts):
    frame = pd.concat([parts, parts.head(1).assign(kind="nut")], ignore_index=True).drop(columns="id")
    append_labels(open_store(tmp_path, frame), {90: "bolt"})
    assert open_store(tmp_path, frame[::-1]).get_verified_labels().to_dict() == {0: "bolt"}


def test_verdicts_survive_other_read_options(tmp_path, parts):
    append_labels(open_store(tmp_path, parts.drop(columns="id")), {10: "nut"})
    assert open_store(tmp_path, drop="width").get_verified_labels().to_dict() == {10: "nut"}


def test_other_rows_target_or_classes_are_refused(tmp_path, parts):
    frame = parts.drop(columns="id")
    append_labels(open_store(tmp_path, frame), {10: "nut"})
    with pytest.raises(NoisesweepError, match="the column 'finish'; got 'kind'"):
        open_store(tmp_path, target="finish")
    with pytest.raises(NoisesweepError, match="got 'nut'"):
        open_store(tmp_path, frame.replace({"nut": "screw"}))
    with pytest.raises(NoisesweepError, match="1 of 1 that match no row"):
        open_store(tmp_path, frame.assign(width=frame["width"] + 100))


def test_random_sample_applies_only_to_the_rows_that_it_was_drawn_from(tmp_path, parts):
    append_labels(open_store(tmp_path, parts), {10: "nut"}, "random")
    for frame, expected in ((parts[::-1], "random"), (parts.head(80), "suspects")):
        [verdict] = open_store(tmp_path, frame).verdicts.values()
        assert verdict.strategy == expected


@pytest.mark.parametrize(
    "text",
    [
        "id,verified\nP003,Nut\nP004,\nP005,'=washer\n",
        "Line;True label;comment\n5;nut ;sure\n7;=washer;\n;;\n",
        "id,kind\nP005,=washer\nP003,nut\nP003,nut\n",
    ],
)
def test_spreadsheet_is_imported_once(tmp_path, parts, text):
    store = open_store(tmp_path, parts)
    assert import_text(store, text) == import_text(store, text) == {3: "nut", 5: "=washer"}
    assert len(open_store(tmp_path).verdicts) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,verified\nP003,nut\nP004,screw\n", "on line 3 .*got 'screw'"),
        ("id,verified\nP003,nut\nP999,nut\n", "on line 3 .*got 'P999'"),
        ("id,verified\nP003,nut\nP003,bolt\n", "several on lines 2, 3"),
        ("id,verified\nP003,\n", "got none"),
        ("name,verified\nP003,nut\n", "'id' or 'line'"),
        ("id,answer\nP003,nut\n", "named verified"),
        ("line,label,verified\n2,bolt,nut\n", "another version"),
    ],
)
def test_invalid_spreadsheet_stores_nothing(tmp_path, parts, text, message):
    store = open_store(tmp_path, parts)
    with pytest.raises(NoisesweepError, match=message):
        import_text(store, text)
    assert not store.path.exists()


def test_edited_suspects_file_is_imported_and_read_back(tmp_path, parts):
    store = open_store(tmp_path, parts.drop(columns="id"))
    main(["audit", str(tmp_path / "parts.csv"), "--out", str(tmp_path)])
    listing = pd.read_csv(tmp_path / "suspects.csv").sort_values("line", ignore_index=True)
    assert import_text(store, listing.assign(verified=pd.Series({4: "bolt"})).to_csv()) == {4: "bolt"}
    listing.loc[0, "label"] = "nut"
    assert import_text(store, listing.to_csv(index=False)) == {0: "nut", 4: "bolt"}
    listing.loc[0, "label"] = "bolt"
    assert import_text(store, listing.assign(verified="").to_csv(index=False)) == {0: "bolt", 4: "bolt"}
    with pytest.raises(NoisesweepError, match="another version"):
        import_text(store, listing.assign(line=listing["line"][::-1].to_numpy()).to_csv(index=False))

    parts.drop(columns="id")[::-1].to_csv(tmp_path / "parts.csv", index=False)
    dataset, verified = read_verified_dataset(tmp_path)
    assert verified.to_dict() == {85: "bolt", 89: "bolt"} and verified.dtype == dataset.y.dtype
