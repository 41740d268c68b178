#!/usr/bin/env bash
# Runs a command beside a Slurm of four nodes, n1 to n4, which all live on this machine in a network
# namespace of their own and are gone afterwards. It needs root, slurmctld, slurmd and munge.
# As in many real clusters the nodes are unlike: they claim 16, 16, 8 and 8 CPUs.
set -euo pipefail

if [[ -z ${THROWAWAY_SLURM:-} ]]; then
    home=$(mktemp -d)
    chmod 755 "$home"
    # Out here, since the daemons write to it until their namespace is gone.
    trap 'rm -rf "$home"' EXIT
    # With process ids of its own too, nothing can outlive it.
    THROWAWAY_SLURM=$home setpriv --pdeathsig KILL \
        unshare --net --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi
home=$THROWAWAY_SLURM
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mkdir -p "$home"/state "$home"/{spool,tmp}/n{1..4}
host=$(hostname -s)
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=throwaway
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
MailProg=/bin/true
AuthInfo=socket=$home/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool/%n
TmpFS=$home/tmp/%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/controller.log
SlurmdLogFile=$home/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n[1-2] NodeHostname=$host NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=16
NodeName=n[3-4] NodeHostname=$host NodeAddr=127.0.0.1 Port=[17003-17004] CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile="$home/munge.key"
munged --force --key-file="$home/munge.key" --socket="$home/munge.sock" \
    --pid-file="$home/munge.pid" --log-file="$home/munge.log" --seed-file="$home/munge.seed"
slurmctld -c
for node in n{1..4}; do
    slurmd -N "$node"
done
for _ in {1..300}; do
    if [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 4 ]]; then
        "$@"
        exit
    fi
    sleep 0.1
done
echo "Slurm did not start:" >&2
tail -n 5 "$home"/*.log >&2
exit 1
