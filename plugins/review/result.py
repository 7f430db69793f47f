"""The result of a review, in the form of an audit's."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax

from noisesweep import FloatArray
from noisesweep._utils.formatting import format_count
from noisesweep.plugins._shared.verdicts.store import SKIPPED
from noisesweep.plugins.audit.result import Audit
from noisesweep.plugins.audit.stack.assessment import LabelAssessment
from noisesweep.plugins.review.rate import ErrorCountEstimate
from noisesweep.plugins.review.selector import RowSelector

MAX_LOG_ODDS_SHIFT = 100.0


@dataclass(frozen=True, eq=False)
class ReviewResult(Audit):
    """An `Audit` of the labels as they were before any correction. Verified rows have a score of 0 or 1.

    remaining_errors: the 95% interval of the number of unverified rows whose label is wrong. It is None until
        a random row is verified. From then on, `noise_rate_interval` is the 95% interval of the true rate.
    """

    remaining_errors: tuple[int, int] | None = None

    @property
    def headline(self) -> str:
        if self.remaining_errors is None:
            return super().headline
        (low, high), (min_count, max_count) = self.noise_rate_interval, self.remaining_errors
        return (
            f"With 95% confidence, {low:.1%} to {high:.1%} of the {len(self.rows):,} labels are wrong, "
            f"and {min_count:,} to {max_count:,} errors remain to be found."
        )


@dataclass(frozen=True)
class _ReviewedAssessment(LabelAssessment):
    """An assessment whose posterior is the review's. With a random sample, it is conclusive."""

    review_posterior: FloatArray
    has_sample: bool

    @cached_property
    def model_posterior(self) -> FloatArray:
        return self.review_posterior

    @cached_property
    def scores(self) -> FloatArray:
        return self.model_scores

    @property
    def is_conclusive(self) -> bool:
        return self.has_sample or super().is_conclusive


def build_result(audit: Audit, selector: RowSelector) -> ReviewResult:
    """Return `audit` with the scores of the selector's model, and the rate of its random sample."""
    if (selector.true_classes == SKIPPED).all():
        return ReviewResult(**_get_fields(audit))
    estimate, row_count = selector.estimate_error_count(), len(selector.table)
    assessment = _ReviewedAssessment(
        **_get_fields(replace(audit.assessment, verified_labels=selector.true_classes.copy())),
        review_posterior=_compute_posterior(selector, estimate),
        has_sample=estimate is not None,
    )
    result = ReviewResult.from_assessment(assessment, selector.table, audit.rows.index, audit.importances)
    if estimate is None:
        return result
    note = f"The rate is estimated from {format_count(estimate.draw_count, 'random row')}."
    if estimate.skipped_draw_count:
        note += f" Its interval allows for either verdict on the {estimate.skipped_draw_count:,} skipped."
    return replace(
        result,
        noise_rate=estimate.total / row_count,
        noise_rate_interval=(estimate.low / row_count, estimate.high / row_count),
        remaining_errors=(
            math.floor(estimate.low) - estimate.found_count,
            math.ceil(estimate.high) - estimate.found_count,
        ),
        notes=(note,) if (selector.true_classes == SKIPPED).any() else (),
    )


def _get_fields(record: Any) -> dict[str, Any]:
    return {spec.name: getattr(record, spec.name) for spec in fields(record)}


def _compute_posterior(selector: RowSelector, estimate: ErrorCountEstimate | None) -> FloatArray:
    """Return the model's posterior, with its log odds shifted so that the scores sum to the estimate.

    Without one, they sum to the audit's count with the learned corrections, as the compression inflates it.
    """
    selector.update_ranking()
    is_unverified, y = selector.true_classes == SKIPPED, selector.table.y
    logits = selector.model.predict_logits(slice(None)).astype(np.float64)
    if is_unverified.any():
        log_odds = selector.log_odds[is_unverified]
        remaining_count = np.clip(
            estimate.total - estimate.found_count
            if estimate
            else expit(log_odds + selector.model.compression[is_unverified]).sum(),
            1e-6,
            len(log_odds) - 1e-6,
        )
        logits[np.arange(len(y)), y] -= brentq(
            lambda shift: expit(log_odds + shift).sum() - remaining_count,
            -MAX_LOG_ODDS_SHIFT,
            MAX_LOG_ODDS_SHIFT,
        )
    posterior = softmax(logits, axis=1)
    posterior[~is_unverified] = np.eye(logits.shape[1])[selector.true_classes[~is_unverified]]
    return posterior
