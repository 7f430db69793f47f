"""The built-in sections of a report, and the `report` command."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.report_sections.command import Report
from noisesweep.plugins.report_sections.follower import Reporter
from noisesweep.plugins.report_sections.sections.ablations import Ensembles
from noisesweep.plugins.report_sections.sections.aggregators import Aggregators
from noisesweep.plugins.report_sections.sections.cleaning import Detection, Filters
from noisesweep.plugins.report_sections.sections.control import Control
from noisesweep.plugins.report_sections.sections.details import Costs, EachDataset, RealisedNoise
from noisesweep.plugins.report_sections.sections.diagnostics import Diagnostics
from noisesweep.plugins.report_sections.sections.journal import Journal
from noisesweep.plugins.report_sections.sections.noise import NoiseModels
from noisesweep.plugins.report_sections.sections.overview import Overview
from noisesweep.plugins.report_sections.sections.parameters import Parameters
from noisesweep.plugins.report_sections.sections.published import Published
from noisesweep.plugins.report_sections.sections.ranks import Ranks
from noisesweep.plugins.report_sections.sections.scores import Robustness, Scores
from noisesweep.plugins.report_sections.sections.stability import Stability
from noisesweep.plugins.report_sections.sections.tuning import Tuning


@hookimpl
def noisesweep_report_sections() -> Factories:
    return {
        "overview": Overview,
        "scores": Scores,
        "stability": Stability,
        "control": Control,
        "published": Published,
        "parameters": Parameters,
        "ensembles": Ensembles,
        "aggregators": Aggregators,
        "filters": Filters,
        "detection": Detection,
        "tuning": Tuning,
        "noise_models": NoiseModels,
        "robustness": Robustness,
        "ranks": Ranks,
        "journal": Journal,
        "diagnostics": Diagnostics,
        "costs": Costs,
        "realised_noise": RealisedNoise,
        "each_dataset": EachDataset,
    }


@hookimpl
def noisesweep_commands() -> Factories:
    return {"report": Report}


@hookimpl
def noisesweep_followers() -> Factories:
    return {"report": Reporter}
