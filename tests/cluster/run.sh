#!/bin/sh
# Usage: run.sh PYTEST [ARGUMENT...]. Run the checks in this directory, which a plain pytest does not collect.
#
# srun and Dask's dashboard listen on every interface, so all run in a network namespace with only loopback.
# The kernel kills every process in the PID namespace when pytest exits, even after a kill -9.
set -eu

if [ "$(id -u)" != 0 ]; then
    echo "Expected to run as root, which slurmd and the namespaces require." >&2
    exit 2
fi
directory=$(dirname "$0")
if ! command -v slurmctld > /dev/null || [ ! -d /usr/lib/postgresql ]; then
    echo "Slurm or PostgreSQL is missing. Install them with: sh $directory/install.sh" >&2
    exit 2
fi

# Slurm resolves names with AI_ADDRCONFIG, which fails if 127.0.0.1 is the only address.
exec unshare --net --uts --pid --fork --kill-child --mount-proc sh -ec '
    hostname localhost
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo
    "$@"
' sh "$@" -o "python_files=check_*.py" "$directory"
