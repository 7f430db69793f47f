"""How accurate each aggregator's labels are, and what it gains."""

from noisesweep.kinds import Kind
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.layout import build_level_table, build_mean_rows
from noisesweep.plugins.report_sections.sections.ablations import build_ablation
from noisesweep.report import Section


class Aggregators(AlignedSection):
    """The error of the aggregated labels, and each method with and without its aggregator."""

    position = 33
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        tables, findings = build_ablation(results, Kind.AGGREGATOR)
        error_table = build_level_table(
            "consensus_error",
            "Error of the aggregated labels",
            "The fraction of the training rows whose aggregated label is wrong. The lowest is bold.",
            ["Method"],
            results.get_arrays("consensus_error", noisy_only=True),
            lambda array: [build_mean_rows(array)],
        )
        return Section("Aggregators compared", [error_table, *tables], findings=findings)
