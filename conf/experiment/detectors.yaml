# @package _global_
# Which filter finds the wrong labels, and does acting on them help? After George et al. (TMLR 2024).
# The yardsticks are none, random and the oracle, whose relabelling gives the clean data. Runs offline.
protocol:
  repeats: 1
metrics: [accuracy, balanced_accuracy, log_loss, detection_auc, detection_ap, missed_errors]
hydra:
  sweeper:
    params:
      dataset: iris,wine,breast_cancer,digits
      noise: uniform,instance_dependent,neighborwise
      level: 0,0.2
      filter: none,random,oracle,enn,ensemble_filter,confident_learning,data_oob,aum,knn_shapley,simifeat
      filter.action: remove,relabel
      learner: logistic,random_forest
      learner.trees: 100
