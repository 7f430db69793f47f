# @package _global_
# What do several annotators and a few trusted labels gain on real label noise?
# `dataset` is a directory of tables with true_label, noisy_label and optionally annotator_* or rule_* columns.
dataset: real_noise
target: true_label
observed: [noisy_label, majority_label, annotator_*, rule_*]
protocol:
  repeats: 1
metrics: [balanced_accuracy, accuracy, transition_error]
hydra:
  sweeper:
    params:
      noise: observed
      noise.annotators: "[annotator_*,rule_*]"
      aggregate: none,majority,dawid_skene,joint
      trusted.fraction: 0,0.1
      learner: random_forest
      learner.trees: 100
      ensemble: none,trusted_only,gold_correction,trusted_relabelling
