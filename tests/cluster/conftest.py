"""A Slurm cluster of one node and a PostgreSQL server, configured in temporary directories."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from sweeping import find_free_port, run_in_background, wait_until

# The node claims the resources of one job of the manual's Dask recipe, whatever the machine has.
SLURM_CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/slurmd.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
KillWait=5
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""


@contextmanager
def create_server_directory():
    """Yield a directory that other users can enter, unlike pytest's. Fail outside run.sh's namespace."""
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert (socket.gethostname(), routes) == ("localhost", []), "Run these checks with `make test-cluster`."
    with tempfile.TemporaryDirectory(prefix="noisesweep-cluster-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def slurm():
    """Start munged, slurmctld and slurmd, and return their directory."""
    with (
        create_server_directory() as directory,
        pytest.MonkeyPatch.context() as patch,
        ExitStack() as daemons,
    ):
        (directory / "slurm.conf").write_text(SLURM_CONFIG.format(directory=directory))
        patch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        (directory / "munge.key").write_bytes(os.urandom(128))
        (directory / "munge.key").chmod(0o600)
        (directory / "spool").mkdir()
        options = [f"--{name}-file={directory}/munge.{name}" for name in ("key", "pid", "log", "seed")]
        daemons.enter_context(
            run_in_background("munged", "--foreground", f"--socket={directory}/munge.socket", *options)
        )
        wait_until((directory / "munge.socket").exists, seconds=30)
        for daemon in ("slurmctld", "slurmd"):
            daemons.enter_context(run_in_background(daemon, "-D"))
        try:
            wait_until(lambda: subprocess.getoutput("sinfo --noheader --format=%T") == "idle", seconds=60)
        except AssertionError:
            pytest.fail("\n".join(path.read_text() for path in directory.glob("*.log")))
        yield directory
        subprocess.run(["scancel", "--partition=main"], check=True)


@pytest.fixture(scope="session")
def postgresql_uri():
    """Start PostgreSQL as the user `postgres`, since it refuses root, and return its SQLAlchemy URI."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), find_free_port()
    with create_server_directory() as directory:
        shutil.chown(directory, "postgres")
        options = {"user": "postgres", "group": "postgres", "extra_groups": [], "cwd": directory}
        subprocess.run(
            [programs / "initdb", "--auth=trust", "--no-sync", "-E", "UTF8", "data"], check=True, **options
        )
        command = (programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "")
        with run_in_background(*command, **options) as server:
            wait_until(
                lambda: subprocess.call([programs / "pg_isready", "-qh", "127.0.0.1", f"-p{port}"]) == 0
            )
            yield f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
            server.terminate()
            server.wait(30)
