"""Mean scores against the level, and the distribution of robustness metrics."""

import inspect

from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection, align_results
from noisesweep.plugins.report_sections.comparisons import compare_all_pairs, list_distinct_families
from noisesweep.plugins.report_sections.findings import (
    describe_leads,
    describe_privileged_inputs,
    describe_secondary_leads,
    describe_test_power,
    describe_unpaired_methods,
)
from noisesweep.plugins.report_sections.formatting import (
    format_measure_name,
    format_measure_title,
    replace_control_characters,
)
from noisesweep.plugins.report_sections.layout import build_mean_table
from noisesweep.plugins.report_sections.leads import SECONDARY_ALPHA, evaluate_leads, evaluate_main_leads
from noisesweep.plugins.report_sections.metrics import build_installed_metrics
from noisesweep.plugins.report_sections.selection import build_level_figure, select_for_figures
from noisesweep.plugins.report_sections.summary import format_text_tables
from noisesweep.report import Figure, ReportInput, Section

MAX_PLOTTED_METRICS = 4
MIN_BOX_PLOT_DATASETS = 3


class Scores(AlignedSection):
    """Each metric's mean against the level, and which method leads."""

    position = 10

    def build_from_results(self, results: AlignedResults) -> Section:
        view, main_metric = results.main_view, results.metrics[0]
        other_metrics = [metric for metric in results.metrics[1:] if metric not in results.detection_metrics]
        is_plotted = {metric: metric not in results.twin_bases for metric in other_metrics}
        is_plotted |= dict.fromkeys(get_robustness_metrics(results), True)
        plotted_metrics = [
            main_metric,
            *(metric for metric in other_metrics if is_plotted[metric] and view is results),
        ]
        tables = [
            build_mean_table(
                arrays, f"Mean {format_measure_name(arrays[0].measure)}", "Method", is_collapsed=index > 0
            )
            for index, arrays in enumerate([view.main_arrays, *map(results.get_arrays, other_metrics)])
        ]
        findings = describe_leads(view)
        if view.control is None:
            findings += describe_test_power(list_distinct_families(compare_all_pairs(view)))
        figure = build_level_figure(view, "scores", plotted_metrics[:MAX_PLOTTED_METRICS])
        return Section("Scores", [figure, *tables], findings=findings)

    def format_summary(self, results: ReportInput) -> str:
        view = align_results(results).main_view
        text = format_text_tables(view.main_arrays)
        if evaluate_main_leads(view) or describe_privileged_inputs(view):
            findings = [
                *describe_unpaired_methods(view),
                *describe_leads(view),
                *describe_privileged_inputs(view),
            ]
            text += "\n\n" + "\n".join(map(replace_control_characters, findings))
        return text


class Robustness(AlignedSection):
    """Box plots of each metric that compares a cell with its clean twin."""

    position = 50

    def build_from_results(self, results: AlignedResults) -> Section | None:
        plots = {
            metric: plot
            for metric in get_robustness_metrics(results)
            if (plot := _build_box_plot(results, metric))
        }
        if not plots:
            return None
        findings = []
        for metric in (metric for metric in plots if metric != results.metrics[0]):
            conditions = [
                (array, len(array.levels) - 1) for array in results.get_arrays(metric) if array.levels[-1]
            ]
            leads = evaluate_leads(results, conditions, SECONDARY_ALPHA / len(plots))
            findings += describe_secondary_leads("Robustness at the highest level", "methods", leads)
        introduction = " ".join(_describe_metric(results, metric) for metric in plots)
        return Section("Robustness", list(plots.values()), introduction, findings)


def get_robustness_metrics(results: AlignedResults) -> list[str]:
    """Return the twin metrics to plot. RLA is omitted if there is ELA, because their plots are alike."""
    return [metric for metric in results.twin_bases if metric != "rla" or "ela" not in results.twin_bases]


def _describe_metric(results: AlignedResults, metric: str) -> str:
    instance = build_installed_metrics().get(metric)
    summary = inspect.cleandoc(type(instance).__doc__ or "" if instance else "").partition("\n")[0]
    direction = "Higher" if results.source.metrics[metric] else "Lower"
    return (
        f"{format_measure_title(metric)} compares a method's "
        f"{format_measure_name(results.twin_bases[metric])} with its own under no added noise. "
        f"{summary or f'{direction} is better.'}"
    )


def _build_box_plot(results: AlignedResults, metric: str) -> Figure | None:
    selection = select_for_figures(results)
    arrays = [
        array
        for array in selection.filter_arrays(results.get_arrays(metric))
        if len(array.datasets) >= MIN_BOX_PLOT_DATASETS and array.levels[-1] > 0
    ]
    if not arrays:
        return None
    caption = (
        f"{format_measure_title(metric)} over the data sets. Boxes span the quartiles, with a line at the "
        "median; whiskers reach the last data set within 1.5 box lengths, and dots are those beyond."
        f"{selection.caption_suffix}"
    )
    return figures.make_figure(
        f"{metric}_boxes", caption, lambda: figures.draw_box_plots(arrays, selection.methods)
    )
