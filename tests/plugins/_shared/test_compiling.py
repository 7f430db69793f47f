"""Compilation, locking and cache invalidation of kernels."""

import errno
import fcntl
import os
import runpy
import subprocess
import sys

import numba
import pytest

from noisesweep.plugins._shared.jit import jit

CALLER_SOURCE = """
from noisesweep.plugins._shared.jit import jit
from inner import get_increment

@jit
def add_increment(x):
    return x + get_increment()
"""
CALLEE_TEMPLATE = (
    "from noisesweep.plugins._shared.jit import jit\n\n@jit\ndef get_increment():\n    return {}\n"
)


def test_processes_compile_once_and_editing_a_callee_invalidates_the_cache(tmp_path):
    def start_process():
        command = [sys.executable, "-B", "-c", "from outer import add_increment; print(add_increment(10))"]
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    (tmp_path / "outer.py").write_text(CALLER_SOURCE)
    (tmp_path / "inner.py").write_text(CALLEE_TEMPLATE.format(1))
    outputs = [process.communicate() for process in (start_process(), start_process())]
    assert [stdout for stdout, _ in outputs] == ["11\n", "11\n"]
    assert sum("Compiling" in stderr for _, stderr in outputs) == 1
    (tmp_path / "inner.py").write_text(CALLEE_TEMPLATE.format(2))
    assert start_process().communicate()[0] == "12\n"


def test_kernel_compiles_if_flock_fails(monkeypatch, tmp_path):
    def raise_os_error(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(fcntl, "flock", raise_os_error)
    assert jit(double_value)(4) == 8
    assert list(tmp_path.rglob("*.nbi"))


def test_kernel_compiles_on_a_read_only_file_system(monkeypatch, capsys):
    def raise_os_error(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as patch:
        patch.setattr(os, "makedirs", raise_os_error)
        assert jit(double_value)(4) == 8
    assert "set NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_kernel_that_uses_a_lazy_import_is_rejected(tmp_path):
    (tmp_path / "outer.py").write_text(CALLER_SOURCE.replace("from inner", "lazy from inner"))
    with pytest.raises(TypeError, match="'get_increment', which must not be a lazy import"):
        runpy.run_path(tmp_path / "outer.py")


def double_value(x):
    return 2 * x
