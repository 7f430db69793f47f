"""Which classifier holds up when the labels are wrong? The public API is imported from here.

The imports are lazy, so that a process loads only the libraries that it uses.
"""

lazy from noisesweep import stats, testing
lazy from noisesweep._utils.parameters import Count, NonNegative, Positive, Share
lazy from noisesweep.api import (
    corrupt,
    find_suspects,
    make_ensemble,
    make_filter,
    make_learner,
    make_metric,
    make_noise,
)
lazy from noisesweep.cells.clock import untimed
lazy from noisesweep.components.aggregator import Aggregator, Annotations
lazy from noisesweep.components.class_weights import ClassWeight
lazy from noisesweep.components.classifier import Sample, TableClassifier
lazy from noisesweep.components.command import Command
lazy from noisesweep.components.encoding import NumericEncoding
lazy from noisesweep.components.metric import Diagnostic, FoldMetric, Predictions, TwinMetric
lazy from noisesweep.components.noise import Corruption, Detector, NoiseFilter, NoiseModel, Verdict
lazy from noisesweep.components.sklearn_adapter import SklearnLearner, as_table_classifier
lazy from noisesweep.components.stages import Sampler, Splitter, Tuner, Verifier
lazy from noisesweep.components.supports import Supports
lazy from noisesweep.components.table import Attribute, BoolArray, FloatArray, IntArray, Table
lazy from noisesweep.config.from_python import sweep
lazy from noisesweep.data.dataset import Dataset
lazy from noisesweep.data.format import Format
lazy from noisesweep.data.load import load_dataset
lazy from noisesweep.errors import NoisesweepError
lazy from noisesweep.execution.executor import Executor
lazy from noisesweep.execution.sandbox import Sandbox
lazy from noisesweep.hookspecs import Factories, hookimpl
lazy from noisesweep.plugins.annotations.api import aggregate_labels
lazy from noisesweep.plugins.audit.api import audit
lazy from noisesweep.plugins.review.api import Review
lazy from noisesweep.report.content import ReportSection
lazy from noisesweep.report.folds import load_results
lazy from noisesweep.report.predictions import load_predictions
lazy from noisesweep.report.stored import load_report, report_sweep
lazy from noisesweep.store.follower import Follower

__all__ = [
    "Aggregator",
    "Annotations",
    "Attribute",
    "BoolArray",
    "ClassWeight",
    "Command",
    "Corruption",
    "Count",
    "Dataset",
    "Detector",
    "Diagnostic",
    "Executor",
    "Factories",
    "FloatArray",
    "FoldMetric",
    "Follower",
    "Format",
    "IntArray",
    "NoiseFilter",
    "NoiseModel",
    "NoisesweepError",
    "NonNegative",
    "NumericEncoding",
    "Positive",
    "Predictions",
    "ReportSection",
    "Review",
    "Sample",
    "Sampler",
    "Sandbox",
    "Share",
    "SklearnLearner",
    "Splitter",
    "Supports",
    "Table",
    "TableClassifier",
    "Tuner",
    "TwinMetric",
    "Verdict",
    "Verifier",
    "aggregate_labels",
    "as_table_classifier",
    "audit",
    "corrupt",
    "find_suspects",
    "hookimpl",
    "load_dataset",
    "load_predictions",
    "load_report",
    "load_results",
    "make_ensemble",
    "make_filter",
    "make_learner",
    "make_metric",
    "make_noise",
    "report_sweep",
    "stats",
    "sweep",
    "testing",
    "untimed",
]
