import json
import re
import signal
from hashlib import sha256
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from generated_texts import generate_texts
from manual import read_code_blocks

import noisesweep as ns
from noisesweep.cli import main

SCRIPT, FORMULA = "</title><script>alert(1)</script>", "=1+1"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)


def make_loans(low="low", high="high"):
    """Return 80 loans, of which only L17 has a wrong label."""
    rng, is_large = np.random.default_rng(0), np.arange(80) % 2 == 1
    return pd.DataFrame(
        {
            "id": [f"L{number}" for number in range(80)],
            "amount": [f"${value:,.2f}" for value in 2000 + 3000 * is_large + rng.normal(0, 200, 80)],
            "age": (40 + 20 * is_large + rng.normal(0, 3, 80)).round(1),
            "risk": np.where(is_large ^ (np.arange(80) == 17), high, low),
        }
    )


def run_audit(frame, *options):
    frame.to_csv("loans.csv", index=False)
    assert main(["audit", "loans.csv", "--out", "out", *options]) == 0
    return pd.read_csv("out/suspects.csv")


def test_suspects_are_identified_by_source_line(tmp_path, capsys):
    frame = make_loans()
    frame.loc[[3, 9], "risk"] = None
    listing = run_audit(frame)
    assert list(listing) == ["line", "id", "label", "score", "suggested", "suspect"]
    assert len(listing) == 78 and listing["score"].is_monotonic_decreasing and listing["suspect"].sum() == 1
    assert listing.iloc[0].drop("score").tolist() == [19, "L17", "low", "high", True]
    assert (tmp_path / "loans.csv").read_text() == frame.to_csv(index=False)
    lines = frame.to_csv(index=False).splitlines()
    assert all(lines[row.line - 1].startswith(f"{row.id},") for row in listing.itertuples())
    output = capsys.readouterr()
    assert re.search(r"19 +L17 +low", output.out) and "detectable" in output.out and "Auditing" in output.err
    assert frame["amount"][17] in (tmp_path / "out/audit.html").read_text(encoding="utf-8")


def test_user_text_is_escaped_in_csv_and_html(tmp_path):
    frame = make_loans(FORMULA, SCRIPT).rename(columns={"age": "<img src=x>", "id": "score"})
    frame["score"] = "@" + frame["score"]
    listing = run_audit(frame)
    assert listing.iloc[0][["score (in the file)", "label", "suggested"]].tolist() == [
        "'@L17",
        "'=1+1",
        SCRIPT,
    ]
    tags, texts, links, parser = set(), [], [], HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: (
        tags.add(tag) or links.append(dict(attributes).get("href", "#"))
    )
    parser.feed((tmp_path / "out/audit.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "img", "link"} and all(
        link[0] == "#" or link == "suspects.csv" for link in links
    )
    assert {SCRIPT, FORMULA, "<img src=x>"} <= set(texts)


@pytest.mark.parametrize("name", ["suspects.csv", "link.csv"])
def test_input_file_is_never_overwritten(name, tmp_path, capsys):
    make_loans().to_csv("suspects.csv", index=False)
    (tmp_path / "link.csv").symlink_to("suspects.csv")
    assert main(["audit", name, "--out", "."]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert (tmp_path / "suspects.csv").read_text() == make_loans().to_csv(index=False)


def test_output_directory_that_is_a_file_is_rejected(capsys):
    make_loans().to_csv("loans.csv", index=False)
    assert main(["audit", "loans.csv", "--out", "loans.csv"]) == 2
    assert "Cannot create the output directory loans.csv" in capsys.readouterr().err


def test_inconclusive_audit_shows_no_rate(tmp_path, capsys):
    listing = run_audit(make_loans().assign(risk=np.random.default_rng(1).choice(["low", "high"], 80)))
    assert not listing["suspect"].any()
    for text in (capsys.readouterr().out, (tmp_path / "out/audit.html").read_text(encoding="utf-8")):
        assert "too little signal" in text and "detectably wrong" not in text


@pytest.mark.parametrize("source", ["iris", "one.parquet", "one.xlsx", "one.npz"])
def test_command_accepts_other_formats_and_a_single_attribute(source, tmp_path):
    frame = make_loans()[["age", "risk"]]
    frame.to_parquet("one.parquet")
    frame.to_excel("one.xlsx", index=False)
    np.savez("one.npz", X=frame[["age", "age"]].to_numpy(), y=frame["risk"].to_numpy(str))
    assert main(["audit", source]) == 0
    assert pd.read_csv("audit/suspects.csv")["line"].is_unique
    assert "nan" not in (tmp_path / "audit/audit.html").read_text(encoding="utf-8").split("<body>")[1]


def test_result_rows_have_the_index_of_x():
    frame = make_loans().set_index("id")
    X, y = frame.drop(columns="risk"), frame["risk"]
    result = ns.audit(X, y, seed=3)
    assert result.rows.index.equals(X.index) and result.rows["label"].tolist() == y.tolist()
    assert result.rows.query("suspect").index.tolist() == ["L17"]
    assert result.noise_rate == pytest.approx(1 / 80, abs=0.01)
    assert result.transitions.sum(axis=1).tolist() == pytest.approx([1, 1])
    assert result.rows.equals(ns.audit(X, y, seed=3).rows)
    assert (result.rows["suspect"] == ns.find_suspects(X, y, "robust_stack", seed=3)).all()


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        ("aaaa", None, "two classes"),
        ("abab", [1, 1, 1, 1], "two groups"),
        ("abab", [1, 2], "groups .*shape"),
        (["a", None, "b", "a"], None, "label"),
        ("aba", None, "3"),
    ],
)
def test_invalid_input_raises_a_specific_error(y, groups, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        ns.audit(np.arange(8).reshape(4, 2), list(y), groups=groups)


def test_second_audit_keeps_edited_and_foreign_files(tmp_path, capsys):
    output_directory = tmp_path / "out"
    run_audit(make_loans())
    run_audit(make_loans(), "--seed", "1")
    assert {path.name for path in output_directory.iterdir()} == {
        "audit.html",
        "audit.json",
        "scores.npz",
        "suspects.csv",
    }
    edited_text = (output_directory / "suspects.csv").read_text().replace("True", "checked")
    (output_directory / "suspects.csv").write_text(edited_text)
    (output_directory / "suspects-2.csv").write_text("notes")
    for seed in "23":
        run_audit(make_loans(), "--seed", seed)
        assert (output_directory / "suspects.csv").read_text() == edited_text
        assert (output_directory / "suspects-2.csv").read_text() == "notes"
        assert max(path.stem for path in output_directory.glob("*.csv")) == "suspects-3"
    assert 'href="suspects-3.csv"' in (output_directory / "audit.html").read_text(encoding="utf-8")
    assert "which was edited" in capsys.readouterr().out


@pytest.mark.parametrize(
    "content", ["[1]", "notes", '{"format": "noisesweep-audit", "version": 2, "files": {}}']
)
def test_unknown_manifest_is_not_overwritten(content, tmp_path, capsys):
    (tmp_path / "audit.json").write_text(content)
    assert main(["audit", "iris", "--out", "."]) == 2
    assert "audit.json" in capsys.readouterr().err and (tmp_path / "audit.json").read_text() == content


def test_manifest_records_the_source_and_the_scores(tmp_path):
    listing = run_audit(make_loans(), "--target", "risk").sort_values("line")
    manifest, path = json.loads((tmp_path / "out/audit.json").read_text()), tmp_path / "loans.csv"
    assert manifest["source"]["path"] == str(path) and manifest["source"]["read_options"]["target"] == "risk"
    assert manifest["source"]["sha256"] == sha256(path.read_bytes()).hexdigest()
    with np.load(tmp_path / "out" / manifest["files"]["scores"]["name"]) as arrays:
        assert arrays["scores"] == pytest.approx(listing["score"].to_numpy(), abs=1e-6)
        assert (
            np.array(manifest["classes"])[arrays["posterior"].argmax(axis=1)].tolist()
            == listing["suggested"].tolist()
        )


def test_page_lists_every_suspect_with_its_words_and_confusions(tmp_path):
    rng, true_labels = np.random.default_rng(0), np.arange(1200) % 30
    labels = np.where(rng.random(1200) < 0.15, (true_labels + 1) % 30, true_labels)
    texts = generate_texts(true_labels) + " <b>"
    listing = run_audit(pd.DataFrame({"body": texts, "topic": [f"class{label}" for label in labels]}))
    suspects, page = listing.query("suspect"), (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert len(suspects) > 100 and (labels != true_labels)[suspects["line"] - 2].mean() > 0.95
    assert re.findall(r'id="line-(\d+)"', page) == suspects["line"].astype(str).tolist()
    first_row = page.split('id="line-')[1]
    assert f"<mark>t{true_labels[suspects['line'].iloc[0] - 2]}x" in first_row and "&lt;b&gt;" in first_row
    counts = suspects.value_counts(["label", "suggested"])
    label, suggested, count = re.search(
        r'<td>(class\d+)</td><td>(class\d+)</td><td class="number">(\d+)', page
    ).groups()
    assert counts[label, suggested] == int(count) == counts.max()


def test_highest_scores_are_listed_when_there_is_no_suspect(tmp_path, capsys):
    listing = run_audit(make_loans().drop(index=17))
    page, output = (tmp_path / "out/audit.html").read_text(encoding="utf-8"), capsys.readouterr().out
    assert not listing["suspect"].any() and f'id="line-{listing["line"][0]}"' in page
    assert re.search(rf"highest scores:\n.*\n *{listing['line'][0]} ", output)
    assert "Only verifying a random sample" in output and "Left out" in page


def test_probabilities_and_embeddings_files_are_joined_by_id_or_order(capsys):
    frame, is_large = (
        make_loans().assign(amount=1, age=np.random.default_rng(0).random(80)),
        np.arange(80) % 2,
    )
    frame.loc[3, "risk"] = None
    probabilities = pd.DataFrame(
        {"id": frame["id"], "p_low": 0.9 - 0.8 * is_large, "p_high": 0.1 + 0.8 * is_large}
    )
    probabilities.sample(frac=1, random_state=0).to_csv("by_id.csv")
    np.savetxt("by_order.csv", probabilities[["p_high", "p_low"]], delimiter=",")
    np.save("vectors.npy", np.random.default_rng(0).normal(6 * is_large, size=(4, 80)).T)
    for options in ("--probabilities by_id.csv", "--probabilities by_order.csv", "--embeddings vectors.npy"):
        assert run_audit(frame, *options.split()).query("suspect")["id"].tolist() == ["L17"]
    for invalid_frame, message in [
        (probabilities.drop(index=5), "got none for L5"),
        (probabilities.iloc[[0, *range(80)]], "got several for L0"),
        (probabilities.drop(columns="id").head(70), "Expected 79 rows"),
        (probabilities.assign(risk="low"), "expected 'high' in column 'risk'"),
        (probabilities.assign(p_low="n/a"), "Expected numbers in column 'p_low'"),
    ]:
        invalid_frame.to_csv("invalid.csv", index=False)
        assert main(["audit", "loans.csv", "--probabilities", "invalid.csv"]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("columns", [["id", "risk"], ["risk"]])
def test_probabilities_suffice_for_a_file_without_attributes(columns):
    is_large = np.arange(80) % 2
    np.save("probabilities.npy", np.array([[0.1, 0.9], [0.9, 0.1]])[is_large])
    listing = run_audit(make_loans()[columns], "--probabilities", "probabilities.npy")
    assert listing.query("suspect")["line"].tolist() == [19]


def test_python_audit_leaves_out_ids_and_accepts_a_column_of_labels():
    frame = make_loans()
    with pytest.warns(UserWarning, match="'id'"):
        result = ns.audit(frame.drop(columns="risk"), frame[["risk"]].to_numpy())
    assert list(result.importances.index) == ["amount", "age"]
    assert result.rows.query("suspect").index.tolist() == [17]


def test_verified_labels_from_a_file_persist_in_the_output_directory(capsys):
    pd.DataFrame({"id": ["L17", "L20"], "verified": ["low", "high"]}).to_csv("verified.csv", index=False)
    for options in (["--verified", "verified.csv"], []):
        listing = run_audit(make_loans(), *options).set_index("id")
        assert listing["score"][["L17", "L20"]].tolist() == [0, 1] and listing["suggested"]["L20"] == "high"
        assert "Using 2 verified labels" in capsys.readouterr().out


def test_manual_examples_run():
    for line in read_code_blocks("audit.md", "sh")[0].splitlines():
        assert main(line.split()[1:]) == 0
    namespace = {}
    exec(read_code_blocks("audit.md", "python")[0], namespace)
    assert namespace["result"].noise_rate == pytest.approx(0.1, abs=0.03)


def test_inconclusive_audit_suggests_the_target_option(capsys):
    make_loans().assign(branch=np.random.default_rng(1).choice(["east", "west"], 80)).to_csv(
        "a.csv", index=False
    )
    assert main(["audit", "a.csv"]) == 0
    assert "If 'branch' is not the column of labels, name that with --target." in capsys.readouterr().out
