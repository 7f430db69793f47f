import subprocess
import sys

import pandas as pd
import pytest
import yaml
from sweeping import PROBES, QUIET, assert_same_scores, run_command, run_quick_sweep

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.kinds import AXES, Kind
from noisesweep.registry.component import REQUIRED
from noisesweep.registry.registry import get_current_registry

SMALL_SWEEP = (f"plugins=[{PROBES}]", "protocol.folds=3", "protocol.repeats=1", *QUIET)
GRID = ("dataset=iris,wine", "level=0,0.2", "learner=probe", "ensemble=none,bagging")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs `noisesweep run` in this process, giving its exit code and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["noisesweep"])

    def run(*overrides):
        code = main(["run", *SMALL_SWEEP, "executor=inline", *map(str, overrides)])
        return code, "".join(capsys.readouterr())

    return run


def test_hydra_syntax_and_flags_among_overrides(run):
    code, output = run("level=range(0.05,0.2,0.05)", "-m", "learner=glob(maj*)", "+mine=7", "seed=${mine}")
    table = ns.load_results()
    assert code == 0, output
    assert table["level"].tolist()[:4] == [0, 0.05, 0.1, 0.15]
    assert (set(table["learner"]), set(table["seed"])) == ({"majority"}, {7})


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("range(0,0.4,0.1)", [0, 0.1, 0.2, 0.3]),
        ("range(start=0.1,stop=0.4,step=0.1)", [0.1, 0.2, 0.3]),
        ("sort(range(0.5,0,-0.2))", [0.1, 0.3, 0.5]),
    ],
)
def test_ranges_step_in_exact_decimals(run, text, levels):
    run(f"level={text}", "learner=majority", "metrics=accuracy")
    assert ns.load_results()["level"].tolist() == levels


@pytest.mark.parametrize("kind", [kind for kind in AXES if kind is not Kind.NOISE], ids=lambda kind: kind.key)
def test_every_listed_component_can_be_named(run, kind):
    components = get_current_registry().get_components(kind)
    names = [name for name, component in components.items() if REQUIRED not in component.defaults.values()]
    code, output = run(f"{kind.key}={','.join(names)}", "level=0.1", "metrics=accuracy", "dry_run=true")
    assert code == 0, output
    assert f"\n{len(names)} cell" in output
    for name in components.keys() - set(names):
        assert "needs a value" in run(f"{kind.key}={name}", "level=0.1")[1]


def test_every_noise_model_runs(run):
    excluded_names = [
        name
        for name, component in get_current_registry().get_components(Kind.NOISE).items()
        if REQUIRED in component.defaults.values()
    ]
    code, output = run(
        f"noise=glob(*,exclude=[{','.join(excluded_names)}])",
        "level=0.2",
        "learner=majority",
        "protocol.folds=2",
    )
    assert code == 0, output
    assert "to_two_defaults" in set(ns.load_results().query("status == 'finished'")["noise"])


def test_a_parameter_may_be_called_defaults_but_not_name(run, tmp_path):
    source = "import noisesweep as ns\n@ns.hookimpl\ndef noisesweep_learners():\n"
    source += "    return {{'mine': lambda {}=1: ns.make_learner('majority')}}"
    (tmp_path / "mine.py").write_text(source.format("defaults"))
    run("plugins=[mine.py]", "learner=mine", "learner.defaults=2,3")
    assert ns.load_results()["learner.defaults"].tolist() == [2, 3]
    (tmp_path / "mine.py").write_text(source.format("name"))
    assert "parameter called `name`" in run("plugins=[mine.py]")[1]


def test_a_presets_parameter_does_not_bind_other_learners(run):
    code, output = run("experiment=saez2022", "dataset=iris", "learner=probe,c45", "dry_run=true")
    assert code == 0, output


def test_the_command_line_equals_python(run, tmp_path):
    run(*GRID, "ensemble.bags=3,10")
    expected = run_quick_sweep(
        tmp_path / "py",
        dataset=["iris", "wine"],
        level=[0, 0.2],
        ensemble=["none", "bagging"],
        ensemble__bags=[3, 10],
    )
    assert len(expected) == 12
    assert_same_scores(ns.load_results(), expected)


def test_a_users_experiment_and_option_files_with_overrides_on_top(run, tmp_path):
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/learner").mkdir()
    (tmp_path / "conf/learner/slow_probe.yaml").write_text("name: probe\nvariant: 4\n")
    (tmp_path / "conf/experiment/mine.yaml").write_text(
        "# @package _global_\nseed: 3\nhydra:\n  sweeper:\n    params:\n"
        "      level: 0.1,0.2\n      learner: majority,slow_probe\n"
    )
    code, output = run("--config-dir", "conf", "experiment=mine", "level=0.3", "metrics=accuracy,kappa")
    table = ns.load_results()
    assert code == 0, output
    assert table[["level", "learner", "seed"]].to_numpy().tolist() == [
        [0.3, "majority", 3],
        [0.3, "slow_probe", 3],
    ]
    assert table["learner.variant"].tolist()[1] == 4
    assert table["kappa"].notna().all()


@pytest.mark.parametrize("name", ["données (2024) a=b.csv", "one, two.csv", "it's ${x}.csv"])
def test_a_path_needs_no_quoting(run, tmp_path, name):
    iris = ns.load_dataset("iris")
    iris.X.assign(**{"espèce (x)": iris.y}).to_csv(tmp_path / name, index=False)
    code, output = run("-m", f"dataset={name}", "target=espèce (x)", "learner=probe", "results_dir=où (ici)")
    assert code == 0, output
    assert ns.load_results("où (ici)")["dataset"].tolist() == [name.removesuffix(".csv")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("learner=majorty", "Did you mean 'majority'"),
        ("noise=uniform,neighbourwise", "Did you mean 'neighborwise'"),
        ("learner=rpart", "Did you mean 'cart'"),
        ("learner=J48,cart", "Did you mean 'c45'"),
        ("learner=JRip", "Did you mean 'ripper'"),
        ("outputs=probability", "Did you mean 'probabilities'"),
        ("executor=dusk", "Did you mean 'dask'"),
        ("filter=enn filter.action=mend", "action='mend' is not valid"),
        ("dataset=irs", "Did you mean 'iris'"),
        ("experiment=quickstrat", "Did you mean 'quickstart'"),
        ("levle=0.1", "Did you mean 'level'"),
        ("levle=0.1,0.2", "Did you mean 'level'"),
        ("protocol.fold=3", "Did you mean 'protocol.folds'"),
        ("learner.confidnce=0.1", "Did you mean 'confidence'"),
        ("ensemble=none,bagging ensemble.bags=0", "bags=0 is not valid"),
        ("level=0.1,1.5", "level=1.5 is not valid"),
        ("level=high", "level='high' is not valid"),
        ("level=range(0,1,0.0000001)", "over 200,000 cells"),
        ("learner=glob(zz*)", "matches nothing"),
        ("protocol.inject=test", "inject='test' is not valid"),
        ("iris", "KEY=VALUE"),
        ("plugins=[absent.py]", "does not exist"),
    ],
)
def test_an_invalid_override_is_refused_in_one_line_before_any_work(run, tmp_path, words, message):
    code, output = run(*words.split())
    assert (code, output.count("\n")) == (2, 1), output
    assert message in output
    assert not (tmp_path / "results").exists()


def test_cfg_job_and_help_show_the_plugins_options(run):
    assert "learner:\n  name: probe\n  act: fit" in run("learner=probe", "--cfg", "job")[1]
    with pytest.raises(SystemExit):
        run("--help")


@pytest.mark.parametrize("words", ["--help", "list", "run --help"])
def test_help_and_list_import_neither_mlflow_nor_a_compiler(words):
    script = (
        "import atexit, sys; from noisesweep.cli import main;"
        "atexit.register(lambda: print({'mlflow', 'numba', 'matplotlib'} & sys.modules.keys()));"
        f"main({words.split()})"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "neighborwise" in output
    assert output.endswith("set()\n")


@pytest.mark.parametrize(
    "words",
    [
        "jobs=1",
        "jobs=2",
        "hydra/sweeper=basic",
        "hydra/launcher=joblib hydra.launcher.n_jobs=2 jobs=2",
        "hydra/launcher=submitit_local jobs=1",
        "executor=dask jobs=2",
    ],
)
def test_every_executor_launcher_and_sweeper_gives_the_same_scores(tmp_path, words):
    run_command("run", "-m", *GRID, *SMALL_SWEEP, *words.split(), cwd=tmp_path)
    expected = run_quick_sweep(
        tmp_path / "py", dataset=["iris", "wine"], level=[0, 0.2], ensemble=["none", "bagging"]
    )
    assert_same_scores(ns.load_results(tmp_path / "results"), expected)


@pytest.mark.parametrize("sweeper", ["noisesweep", "basic"])
def test_a_presets_parameter_reaches_only_the_learners_that_have_it(run, sweeper):
    cells = ("dataset=iris", "noise=uniform", "level=0", "ensemble=none", "learner=c45,majority")
    code, output = run("experiment=saez2022", f"hydra/sweeper={sweeper}", *cells)
    assert code == 0, output
    assert ns.load_results()["learner.precision"].fillna("").tolist() == ["original", ""]


def test_export_writes_a_row_per_cell_or_per_fold(run, tmp_path):
    run(*GRID)
    assert main(["export", "cells.csv"]) == main(["export", "--folds", "folds.csv"]) == 0
    cells, folds = (
        pd.read_csv("cells.csv", dtype={"cell": str}),
        pd.read_csv("folds.csv", dtype={"cell": str}),
    )
    assert list(cells.columns[:7]) == ["dataset", "noise", "level", "filter", "learner", "ensemble", "status"]
    assert (len(cells), len(folds)) == (8, 24)
    assert folds.groupby("cell")["accuracy"].mean()[cells["cell"]].tolist() == pytest.approx(
        cells["accuracy"].tolist()
    )
    assert cells["noise_rate"].tolist() == pytest.approx(cells["level"].tolist(), abs=0.005)


def test_cfg_job_shows_what_an_experiment_sweeps_and_runs_nothing(run, tmp_path):
    config = yaml.safe_load(
        run("experiment=quickstart", "level=0.1,0.2", "hydra/sweeper=basic", "--cfg", "job")[1]
    )
    assert config["level"] == [0.1, 0.2]
    assert len(config["dataset"]) > 1
    assert len({section["name"] for section in config["learner"]}) > 1
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("sweeper", ["noisesweep", "basic"])
def test_config_options_name_their_methods_and_the_level_stays_a_template(run, tmp_path, sweeper):
    (tmp_path / "conf/learner").mkdir(parents=True)
    (tmp_path / "conf/learner/knn15.yaml").write_text("name: knn\nn_neighbors: 15\n")
    overrides = ("learner=knn,knn15", "level=0.1,0.3", "filter=self_confidence", "filter.share=${level}")
    code, output = run("--config-dir", "conf", f"hydra/sweeper={sweeper}", *overrides, "metrics=accuracy")
    table = ns.load_results()
    assert code == 0, output
    assert set(table["learner"]) == {"knn", "knn15"}
    assert set(table["filter.share"]) == {"${level}"}
    assert table["filter_removed"].tolist() == pytest.approx(table["level"].tolist())


def test_an_experiment_from_python_equals_the_command_line(run, tmp_path):
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/experiment/mine.yaml").write_text(
        "# @package _global_\nseed: ${protocol.folds}\nhydra:\n  sweeper:\n    params:\n"
        "      level: 0.1,0.2\n      learner: c45\n      learner.confidence: 0.1\n"
    )
    run("--config-dir", "conf", "experiment=mine", "learner=probe")
    table = run_quick_sweep(tmp_path / "py", experiment="mine", config_dir="conf")
    assert table[["level", "seed"]].to_numpy().tolist() == [[0, 3], [0.1, 3], [0.2, 3]]
    assert_same_scores(ns.load_results(), table)
    with pytest.raises(ns.NoisesweepError, match="Did you mean 'quickstart'"):
        ns.sweep(experiment="quickstrat")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("noisesweep run learner=c4", "learner=c45"),
        ("noisesweep run -m dataset=iris,wine learner=c45,ca", "learner=c45,cart"),
        ("noisesweep run learner=knn learner.n_", "learner.n_neighbors="),
        ("noisesweep run plugins=[{probes}] learner=pro", "learner=probe"),
        ("noisesweep ", "export"),
    ],
)
def test_shell_completion_offers_commands_options_and_parameters(monkeypatch, capsys, line, expected):
    monkeypatch.setattr(sys, "argv", ["noisesweep"])
    monkeypatch.setenv("COMP_LINE", line.format(probes=PROBES))
    assert main(["-sc", "query=bash"]) == 0
    assert expected in capsys.readouterr().out.split()
