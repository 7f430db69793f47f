#!/bin/sh
# Install the Debian packages that `make test-cluster` needs. Their system services are neither started nor enabled.
set -eu

missing_packages=""
for package in iproute2 munge postgresql slurm-client slurmctld slurmd; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing_packages="$missing_packages $package"
done
[ -n "$missing_packages" ] || exit 0

# A package asks this script before it starts a service. The exit code 101 forbids that.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
    trap 'rm -f "$policy"' EXIT
    trap 'exit 130' INT TERM
    printf '#!/bin/sh\nexit 101\n' > "$policy"
    chmod +x "$policy"
fi
apt-get install --yes --no-install-recommends $missing_packages
for package in $missing_packages; do
    case "$package" in munge | postgresql | slurmctld | slurmd) systemctl disable "$package" ;; esac
done
