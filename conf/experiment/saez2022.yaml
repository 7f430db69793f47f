# @package _global_
# Sáez and Romero-Béjar (2022): bagging under borderline label noise.
dataset: saez2022
published: saez2022
protocol:
  inject: dataset
hydra:
  sweeper:
    params:
      split: stratified
      ++learner.precision: original
      noise: neighborwise,nonlinearwise
      level: 0,0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4
      learner: c45,ripper,part,c50
      ensemble: none,bagging
