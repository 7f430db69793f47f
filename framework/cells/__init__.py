"""Cells, and the evaluation of one fold of one cell. This package imports neither Hydra nor MLflow."""
