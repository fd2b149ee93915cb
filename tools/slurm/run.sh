#!/usr/bin/env bash
# Starts a Slurm cluster of one node, and runs plan.R on it. Run it through in-trixie.sh.
set -euo pipefail
if [ $$ != 1 ]; then
  PATH=$PATH:/usr/sbin
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    slurmctld slurmd slurm-client munge iproute2 r-cran-future.batchtools
  # The future package warns of an scontrol without a cluster, which would fail the other tests.
  trap 'apt-get remove -y slurm-client' EXIT
  # With a network of their own, the daemons have only the loopback. With their own processes, they end with this script.
  unshare --net --uts --pid --fork bash "$0"
  exit
fi

PATH=$PATH:/usr/sbin
ip link set lo up
# Slurm finds no address to listen on while 127.0.0.1 is the only one.
ip address add 127.0.0.2/8 dev lo
hostname localhost
folder=$(mktemp -d)
export SLURM_CONF=$folder/slurm.conf
echo CgroupPlugin=disabled >"$folder/cgroup.conf"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
JobCompType=jobcomp/filetxt
JobCompLoc=$folder/jobs.txt
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=all Nodes=localhost Default=YES State=UP
END
mungekey --create --keyfile "$folder/munge.key"
munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" --pid-file "$folder/munge.pid" \
  --log-file "$folder/munge.log" --seed-file "$folder/munge.seed"
slurmctld -L "$folder/controller.log"
slurmd -L "$folder/node.log"

plan=$(realpath "$(dirname "$0")/plan.R")
cd "$folder"
timeout 240 Rscript "$plan" || { tail ./*.log; exit 1; }
sleep 2
finished=$(grep -c JobState=COMPLETED jobs.txt)
echo "Slurm completed $finished jobs."
[ "$finished" -ge 4 ]
