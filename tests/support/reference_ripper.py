"""A reference RIPPER without optimisations: it evaluates every condition and grows every rule fully."""

import operator
from math import log2

import numpy as np

from noisesweep.plugins._shared.jit import jit
from noisesweep.plugins.learners.ripper.pruning_split import split_for_pruning
from noisesweep.plugins.learners.rules import AT_LEAST, AT_MOST, EQUALS

COMPARISONS = {AT_LEAST: operator.ge, AT_MOST: operator.le, EQUALS: operator.eq}


@jit
def split_bitset(uncovered_mask, class_starts, folds, rng_state):
    return split_for_pruning(uncovered_mask, class_starts, folds, rng_state)


def draw_prune_mask(uncovered_mask, class_starts, folds, rng_state):
    """Call `split_for_pruning` on a boolean `uncovered_mask`, and return the boolean pruning mask."""
    bits = np.packbits(
        np.r_[uncovered_mask, np.zeros(64 - len(uncovered_mask) % 64, bool)], bitorder="little"
    ).view(np.int64)
    _, prune_mask = split_bitset(bits, class_starts, folds, rng_state)
    return np.unpackbits(prune_mask.view(np.uint8), bitorder="little")[: len(uncovered_mask)].astype(bool)


def compute_subset_length(size, subset_size, probability):
    probability = min(probability, 1 - 1e-12)
    return (
        -subset_size * log2(probability) - (size - subset_size) * log2(1 - probability)
        if probability > 0
        else 0
    )


class ReferenceRipper:
    """Draws the same partitions as `Ripper` for the same seed, so its `rules` must be identical."""

    def __init__(self, table, sample, seed, folds=3, min_weight=2, optimisations=2):
        rng = np.random.default_rng(seed)
        class_totals = np.bincount(table.y, sample.row_weights, len(table.classes))
        order = np.lexsort((rng.random(len(class_totals)), class_totals))
        self.rng_state, self.folds, self.min_weight = rng.bit_generator.random_raw(1), folds, min_weight
        instance_rows = np.repeat(np.arange(len(table)), sample.copies)
        groups = [instance_rows[table.y[instance_rows] == label] for label in order]
        rows = np.concatenate(groups)
        self.class_starts = np.cumsum([0, *map(len, groups)])
        self.X, y, self.levels = table.X[rows], table.y[rows], table.level_counts
        self.weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        self.possible_condition_count = sum(
            levels or 2 * len(set(x[~np.isnan(x)])) for x, levels in zip(self.X.T, self.levels, strict=True)
        )
        self.remaining_mask, self.rules = np.ones(len(rows), bool), []
        for class_index, label in enumerate(order[:-1]):
            self.positive_mask = y == label
            if not (self.positive_mask & self.remaining_mask).any():
                continue
            self.class_fraction = class_totals[label] / class_totals[order[class_index:]].sum()
            rules = self.cover_class([])
            for _ in range(optimisations):
                rules = self.cover_class(rules)
                rules = [
                    rules[index] for index in self.drop_expendable_rules(rules, range(len(rules))[::-1])[1]
                ]
            self.rules += rules
            self.remaining_mask = self.remaining_mask & ~self.get_union_cover(rules)
        if not self.rules or self.rules[-1]:
            self.rules.append([])
        self.class_weights = [
            np.bincount(y[first_covers], self.weights[first_covers], len(class_totals))
            for first_covers in self.get_first_covers(self.rules)
        ]

    def get_cover(self, rule):
        rows = np.ones(len(self.X), bool)
        for attribute, comparison, value in rule:
            rows &= COMPARISONS[comparison](self.X[:, attribute], value)
        return rows

    def get_union_cover(self, rules):
        return np.any([np.zeros(len(self.X), bool), *map(self.get_cover, rules)], axis=0)

    def get_first_covers(self, rules):
        return [
            self.get_cover(rule) & ~self.get_union_cover(rules[:index]) for index, rule in enumerate(rules)
        ]

    def sum_weights(self, rows):
        return self.weights @ (rows & self.positive_mask), self.weights @ (rows & ~self.positive_mask)

    def grow_rule(self, rule, grow_mask):
        rows = grow_mask & self.get_cover(rule)
        p0, n0 = self.sum_weights(rows)
        best_gain, best_condition, best_p = 0, None, 0
        for attribute, x in enumerate(self.X.T):
            for value in np.unique(x[rows & ~np.isnan(x)]):
                for comparison in [EQUALS] if self.levels[attribute] else [AT_LEAST, AT_MOST]:
                    p, n = self.sum_weights(rows & COMPARISONS[comparison](x, value))
                    gain = p * (log2((p + 1) / (p + n + 1)) - log2((p0 + 1) / (p0 + n0 + 1)))
                    if gain > best_gain:
                        best_gain, best_condition, best_p = gain, (attribute, comparison, value), p
        return (
            self.grow_rule([*rule, best_condition], grow_mask)
            if n0 and best_condition and best_p >= self.min_weight
            else rule
        )

    def prune_rule(self, rule, prune_mask, by_accuracy):
        if not prune_mask.any():
            return rule
        total_p, total_n = self.sum_weights(prune_mask)
        prefix_values = [(total_p + 1) / (total_p + total_n + 2)]
        for size in range(1, len(rule) + 1):
            p, n = self.sum_weights(prune_mask & self.get_cover(rule[:size]))
            prefix_values.append(
                (p + total_n - n) / (total_p + total_n) if by_accuracy else (p + 1) / (p + n + 2)
            )
        return rule[: np.argmax(prefix_values)]

    def compute_rule_length(self, rule):
        if not (k := len(rule)):
            return 0
        length_bits = 2 * log2(log2(k)) if k > 1 else 0
        return 0.5 * (
            log2(k)
            + length_bits
            + compute_subset_length(self.possible_condition_count, k, k / self.possible_condition_count)
        )

    def compute_data_length(self, cover):
        tp, fp = self.sum_weights(self.remaining_mask & cover)
        fn, tn = self.sum_weights(self.remaining_mask & ~cover)
        c, u = tp + fp, fn + tn
        expected_fp, expected_fn = (
            (self.class_fraction * (fp + fn), fn) if c > u else (fp, (1 - self.class_fraction) * (fp + fn))
        )
        sides = [(c, fp, expected_fp), (u, fn, expected_fn)]
        return log2(c + u + 1) + sum(
            compute_subset_length(a, b, expected / a) for a, b, expected in sides if a
        )

    def drop_expendable_rules(self, rules, indices):
        """Return the data length minus the savings, and the indices of the remaining rules."""
        first_covers = self.get_first_covers(rules)
        cover = self.get_union_cover(rules)
        remaining_indices = list(range(len(rules)))
        total_saving = 0
        for index in indices:
            reduced_cover = cover & ~first_covers[index]
            saving = (
                self.compute_rule_length(rules[index])
                + self.compute_data_length(cover)
                - self.compute_data_length(reduced_cover)
            )
            p, n = self.sum_weights(self.remaining_mask & first_covers[index])
            if saving >= 0 or n >= p:
                cover, total_saving = reduced_cover, total_saving + saving
                remaining_indices.remove(index)
        return self.compute_data_length(cover) - total_saving, remaining_indices

    def score_variant(self, earlier_rules, candidate, later_rules):
        rules = [*earlier_rules, candidate, *later_rules]
        return self.drop_expendable_rules(rules, range(len(earlier_rules) + 1, len(rules)))[
            0
        ] + self.compute_rule_length(candidate)

    def cover_class(self, old_rules):
        rules = []
        lengths = [self.compute_data_length(self.get_union_cover([]))]
        while (
            (uncovered_mask := self.remaining_mask & ~self.get_union_cover(rules)) & self.positive_mask
        ).any():
            old_rule, *later_rules = old_rules[len(rules) :] or [None]
            if old_rule is not None and not (uncovered_mask & self.get_cover(old_rule)).any():
                rules.append(old_rule)
                continue
            prune_mask = draw_prune_mask(uncovered_mask, self.class_starts, self.folds, self.rng_state)
            grow_mask = uncovered_mask & ~prune_mask
            if old_rule is not None:
                prune_mask &= ~self.get_union_cover(later_rules)
                variants = [
                    self.prune_rule(self.grow_rule(start, grow_mask), prune_mask, True)
                    for start in (old_rule, [])
                ]
                rules.append(
                    min([old_rule, *variants], key=lambda rule: self.score_variant(rules, rule, later_rules))
                )
                continue
            rule = self.prune_rule(self.grow_rule([], grow_mask), prune_mask, False)
            change = self.compute_data_length(
                self.get_union_cover([*rules, rule])
            ) - self.compute_data_length(self.get_union_cover(rules))
            lengths.append(lengths[-1] + self.compute_rule_length(rule) + change)
            p, n = self.sum_weights(uncovered_mask & self.get_cover(rule))
            if lengths[-1] > min(lengths) + 64 or n >= p:
                break
            rules.append(rule)
        return rules
