# @package _global_
# Alharbi (2024): C4.5, CART and random forest under random label noise.
defaults:
  - override /protocol: ten_fold
dataset: alharbi2024
published: alharbi2024
hydra:
  sweeper:
    params:
      split: stratified
      ++learner.precision: original
      noise: uniform
      level: 0,0.1,0.2,0.3
      learner: c45,cart,random_forest
