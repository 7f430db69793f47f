# @package _global_
# Two trees, alone and bagged, under random and borderline label noise. Runs offline.
# Its twelve small data sets are enough for the tests to reach significance.
protocol:
  repeats: 2
hydra:
  sweeper:
    params:
      dataset: iris,wine,breast_cancer,generated
      noise: uniform,neighborwise
      level: 0,0.1,0.2,0.3
      learner: c45,cart
      ensemble: none,bagging
