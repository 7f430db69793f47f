"""C4.5's attribute selection by gain ratio."""

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_nlogn, get_nlogn
from noisesweep.plugins.learners.entropy.cuts import compute_min_side_weight
from noisesweep.plugins.learners.entropy.options import WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.training_data import MULTIWAY, NUMERIC, TrainingData
from noisesweep.plugins.learners.records import Record, Records
from noisesweep.plugins.learners.trees.arrays import LEAF


@jit_internal
def select_c45_attribute(
    data: TrainingData, candidates: Records, options: TreeOptions, rows: IntArray, node_weight: float
) -> int:
    """Return the attribute of highest gain ratio among the `candidates` of at least average gain, or LEAF."""
    are_all_many_valued, total_term = True, compute_nlogn(node_weight)
    for attribute in range(len(candidates)):
        are_all_many_valued &= _is_many_valued(data, attribute)
    gain_sum, gain_count = 0.0, 0
    for attribute in range(len(candidates)):
        candidate = candidates[attribute]
        if candidate.is_valid:
            # log2(cut_count)
            penalty = (
                get_nlogn(float(candidate.cut_count), data.nlogn, data.has_integer_weights)
                / candidate.cut_count
            )
            candidate.gain = (candidate.impurity_decrease - penalty) / node_weight
            if data.attributes[attribute].kind == NUMERIC:
                candidate.is_valid = candidate.gain >= WEKA_TOLERANCE and _has_enough_rows(
                    data, options, rows, attribute, candidate
                )
            if candidate.is_valid and (are_all_many_valued or not _is_many_valued(data, attribute)):
                gain_sum += candidate.gain
                gain_count += 1
    best_attribute, best_ratio = LEAF, 0.0
    for attribute in range(len(candidates) if gain_count else 0):
        candidate = candidates[attribute]
        if candidate.is_valid and candidate.gain >= gain_sum / gain_count - 1e-3:
            split_information = (
                total_term - candidate.branch_terms - compute_nlogn(node_weight - candidate.known_weight)
            )
            if (
                split_information >= WEKA_TOLERANCE
                and candidate.gain * node_weight / split_information > best_ratio + WEKA_TOLERANCE
            ):
                best_attribute, best_ratio = attribute, candidate.gain * node_weight / split_information
    return best_attribute


@jit_internal_inline
def _is_many_valued(data: TrainingData, attribute: int) -> bool:
    return (
        data.attributes[attribute].kind == MULTIWAY
        and data.attributes[attribute].rank_count >= 0.3 * data.total_copies - WEKA_TOLERANCE
    )


@jit_internal_inline
def _has_enough_rows(
    data: TrainingData, options: TreeOptions, rows: IntArray, attribute: int, candidate: Record
) -> bool:
    """Return whether the count of known rows reaches the minimum weight of both sides of a cut.

    Weka requires this too. It can fail only if some rows weigh more than 1.
    """
    if not data.is_weighted:
        return True
    known_count = 0
    for row in rows:
        known_count += data.copies[row] * (data.ranks[attribute, row] < data.attributes[attribute].rank_count)
    return (
        known_count
        >= 2 * compute_min_side_weight(options, candidate.known_weight, len(data.cost_multipliers), NUMERIC)
        - WEKA_TOLERANCE
    )
