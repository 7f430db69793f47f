"""The self-contained HTML page of `noisesweep aggregate`."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from noisesweep._utils.formatting import format_count, format_label
from noisesweep.plugins.annotations.answers import Answers
from noisesweep.plugins.annotations.api import Consensus
from noisesweep.plugins.annotations.reading import AnnotatedFile

MAX_ROWS, MAX_ANNOTATORS, MAX_MATRICES, MAX_MATRIX_CLASSES, MAX_ANSWER_CLASSES = 25, 100, 8, 12, 5
# An accuracy from fewer answers is too uncertain to single out its annotator.
MIN_ANSWER_COUNT = 20


def list_findings(answers: Answers, consensus: Consensus) -> list[str]:
    """Return the sentences that summarise `consensus`, for the console and the page."""
    vote_counts, rows = answers.annotations.vote_counts, consensus.rows
    has_answer = rows["answer_count"].to_numpy() > 0
    label_votes = vote_counts[np.arange(len(rows)), answers.classes.get_indexer(rows["label"])]
    overruled_count = np.count_nonzero(label_votes < vote_counts.max(axis=1))
    disputed_count = np.count_nonzero(np.count_nonzero(vote_counts, axis=1) > 1)
    findings = [
        f"The annotators disagree on {disputed_count:,} of {format_count(int(has_answer.sum()), 'row')}. "
        f"The label differs from the most frequent answer on {overruled_count:,}."
    ]
    if unanswered_count := np.count_nonzero(~has_answer):
        findings.append(f"No label for {format_count(int(unanswered_count), 'row')} with no answer.")
    accuracies = consensus.annotators.query(f"answer_count >= {MIN_ANSWER_COUNT}")["accuracy"]
    if len(accuracies) > 1:
        findings.append(
            f"Among annotators with at least {MIN_ANSWER_COUNT} answers, the estimated accuracy ranges from "
            f"{accuracies.min():.0%} ({format_label(accuracies.idxmin())}) "
            f"to {accuracies.max():.0%} ({format_label(accuracies.idxmax())})."
        )
    return findings


def render_page(name: str, caption: str, file: AnnotatedFile, consensus: Consensus) -> str:
    """Return the page for the file called `name`."""
    answers, class_count = file.answers, len(file.answers.classes)
    class_sizes = consensus.probabilities.sum().to_numpy()
    matrix_classes = np.sort(np.argsort(-class_sizes, kind="stable")[:MAX_MATRIX_CLASSES])
    confusions = consensus.confusions.to_numpy().reshape(-1, class_count, class_count)
    annotators = consensus.annotators.reset_index().query("answer_count > 0")
    annotators = annotators.nlargest(MAX_ANNOTATORS, "answer_count")
    matrices = [
        (
            record.annotator,
            record.answer_count,
            confusions[record.Index][np.ix_(matrix_classes, matrix_classes)],
        )
        for record in annotators.head(MAX_MATRICES).itertuples()
    ]
    annotators["error"] = [_describe_main_error(index, answers, consensus) for index in annotators.index]
    annotators["has_few_answers"] = annotators["answer_count"] < MIN_ANSWER_COUNT
    template = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(
        name=name,
        caption=caption,
        findings=list_findings(answers, consensus),
        id_names=list(file.ids.columns),
        rows=_list_uncertain_rows(file, consensus),
        annotators=list(annotators.sort_values(["has_few_answers", "accuracy"]).itertuples()),
        annotator_count=int((consensus.annotators["answer_count"] > 0).sum()),
        min_answer_count=MIN_ANSWER_COUNT,
        classes=answers.classes[matrix_classes].tolist(),
        class_count=class_count,
        matrices=matrices,
    )


def _list_uncertain_rows(file: AnnotatedFile, consensus: Consensus) -> list[dict[str, Any]]:
    """Return the template's records for the rows of highest expected gain."""
    rows = (
        consensus.rows.reset_index(drop=True).query("expected_gain > 0").nlargest(MAX_ROWS, "expected_gain")
    )
    records = []
    for index, record in zip(rows.index, rows.to_dict("records"), strict=True):
        vote_counts = file.answers.annotations.vote_counts[index]
        labels = np.argsort(-vote_counts, kind="stable")[
            : min(np.count_nonzero(vote_counts), MAX_ANSWER_CLASSES)
        ]
        votes = list(zip(file.answers.classes[labels], vote_counts[labels], strict=True))
        records.append(record | {"ids": file.ids.iloc[index].fillna("").tolist(), "votes": votes})
    return records


def _describe_main_error(annotator_index: int, answers: Answers, consensus: Consensus) -> str:
    """Return the annotator's most frequent error, or "" if its expected count is below 1."""
    annotations = answers.annotations
    is_own_answer = annotations.annotators == annotator_index
    counts = np.zeros((annotations.class_count,) * 2)
    probabilities = consensus.probabilities.to_numpy()[annotations.rows[is_own_answer]]
    np.add.at(counts, annotations.labels[is_own_answer], probabilities)
    np.fill_diagonal(counts, 0)
    answer, true_class = np.unravel_index(counts.argmax(), counts.shape)
    if counts.max() < 1:
        return ""
    return f"{answers.classes[true_class]} labelled as {answers.classes[answer]} ({counts.max():,.0f})"
