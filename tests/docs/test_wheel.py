import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

from manual import ROOT, read_code_blocks
from sweeping import list_mlflow_runs

import noisesweep as ns

SOURCES = ("framework", "plugins", "conf", "hydra_plugins")


def build_wheel(directory):
    for name in SOURCES:
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", directory],
        check=True,
        capture_output=True,
    )
    return next(directory.glob("dist/*.whl"))


def test_the_tutorials_package_is_installed_and_swept_beside_the_wheel(tmp_path):
    wheel = build_wheel(tmp_path / "source")
    top_level_names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level_names if not name.endswith("dist-info")} == {
        "noisesweep",
        "hydra_plugins",
    }

    # A new environment that borrows the dependencies, but not the checkout, so that no index is needed.
    venv.create(tmp_path / "env")
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    (working_directory := tmp_path / "work").mkdir()
    script = f"""
        set -e
        pip() {{ python -m pip "$@" --no-index --no-deps --no-build-isolation --ignore-installed; }}
        pip install {wheel}
        {read_code_blocks("plugins.md", "sh")[1]}
        python -c "import noisesweep; print(noisesweep.__file__)"
        python -m pytest -q -p no:xdist -p no:hypothesispytest my-methods
    """
    path = {"PATH": f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        ["bash", "-c", script], cwd=working_directory, env=os.environ | path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert f"{tmp_path}/env/lib" in process.stdout
    assert "from my-methods" in process.stdout

    table = ns.load_results(working_directory / "results")
    assert table["status"].tolist() == ["finished"] * 6
    assert sorted(
        run.data.metrics["example_metric"] for run in list_mlflow_runs(working_directory / "results")
    ) == sorted(table["example_metric"])
    assert "example_ensemble" in next(working_directory.glob("results/reports/*/report.html")).read_text()
