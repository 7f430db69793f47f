"""Comparison of the learners with recorded results of Weka and R. The benchmarks use it too."""
