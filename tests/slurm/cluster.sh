#!/bin/sh
# Runs a command beside a real Slurm of two nodes. All of it lives in network, PID and mount namespaces of
# its own, so nothing can be reached from it and nothing outlives it. It needs root and Debian's slurm-wlm.
set -eu
if [ "${IN_NAMESPACES:-}" != 1 ]; then
    IN_NAMESPACES=1 exec unshare --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi
ip link set lo up
ip address add 10.77.0.1/32 dev lo

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
export SLURM_CONF="$home/slurm.conf"
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(10.77.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=$home
SlurmdSpoolDir=$home/%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/controller.log
SlurmdLogFile=$home/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MessageTimeout=60
GresTypes=gpu
NodeName=one NodeHostname=$(hostname -s) NodeAddr=10.77.0.1 Port=7001 CPUs=4 Gres=gpu:2
NodeName=two NodeHostname=$(hostname -s) NodeAddr=10.77.0.1 Port=7002 CPUs=4 Gres=gpu:2
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=off
END
# Slurm only wants a GPU's device file to exist.
for number in 0 1; do mknod "$home/gpu$number" c 1 3; done
echo "Name=gpu File=$home/gpu[0-1]" > "$home/gres.conf"

slurmctld
slurmd -N one
slurmd -N two
tries=0
until [ "$(sinfo --noheader --partition=usual --states=idle --format=%D)" = 2 ]; do
    [ $((tries += 1)) -lt 60 ] || { cat "$home"/*.log; exit 1; }
    sleep 1
done
"$@"
