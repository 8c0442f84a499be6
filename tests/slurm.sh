#!/usr/bin/env bash
# Tests --slurm against a real single-node Slurm (Debian's slurm-wlm and munge), which it starts on the loopback
# address with a configuration of its own, and stops again. Needs root.
# Usage: tests/slurm.sh GEMMPROF
set -Eeu
gemmprof=$(readlink -f "$1") work=$(mktemp -d) node=$(uname -n | cut -d. -f1)
chmod 755 "$work"
cd "$work"
export SLURM_CONF=$work/slurm.conf GEMMPROF_LOCK_DIR=$work/locks

wait_for() {
    local deadline=$((SECONDS + ${2:-120}))
    until eval "$1"; do
        ((SECONDS < deadline)) || { failure="waited in vain for: $1"; return 1; }
        sleep 0.2
    done
}
# An squeue that fails prints nothing too.
idle='queue=$(squeue --noheader) && [[ -z $queue ]]'

stop() {
    local status=$? reason=$failure
    trap - ERR
    set +e
    ((status == 0)) || tail -n 20 out*/slurm/*.log ./*.log >&2
    # The node cannot end a job without the controller and munge, and will not stop before its jobs have.
    timeout 10 scancel --user "$(id -un)" 2> /dev/null && wait_for "$idle" 40
    kill $(jobs -p) 2> /dev/null
    wait_for '[[ -z $(jobs -rp) ]]' 10 || kill -KILL $(jobs -p)
    wait
    rm -rf "$work"
    ((status == 0)) || echo "Slurm: failed: $reason" >&2
    exit "$status"
}
failure=
trap 'failure=${failure:-line $LINENO: $BASH_COMMAND}' ERR
trap stop EXIT

read -r controller_port node_port < <(python3 -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in sockets))')
cat > slurm.conf << END
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/controller.pid
SlurmdPidFile=$work/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=2
PartitionName=other Nodes=ALL Default=YES State=DOWN
PartitionName=night Nodes=ALL State=UP
END
# Slurm binds to the address of the host's name, which need not be the loopback one; a name of our own always is.
if [[ $(getent ahostsv4 "$node" | head -1) != 127.* ]]; then
    sed -i "s/^SlurmctldHost=.*/SlurmctldHost=localhost(127.0.0.1)/; s/^NodeName=$node/NodeName=localhost/" slurm.conf
    as_host=(unshare --uts sh -c 'echo localhost > /proc/sys/kernel/hostname && exec "$@"' sh)
else
    sed -i "s/127.0.0.1/$(getent ahostsv4 "$node" | head -1 | cut -d' ' -f1)/" slurm.conf
    as_host=()
fi
mkdir state spool
(umask 077 && head -c 64 /dev/urandom > munge.key)
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" --pid-file munge.pid --seed-file munge.seed > munge.log 2>&1 &
wait_for '[[ -S munge.socket ]]'
"${as_host[@]}" slurmctld -D > controller.log 2>&1 &
"${as_host[@]}" slurmd -D > node.log 2>&1 &
wait_for '[[ $(sinfo --noheader --partition night --format %T 2> /dev/null) == idle ]]'

cat > client << 'END'
#!/bin/sh
echo "$1" >> ran
if [ "$1" = 5 ] && mkdir stalled 2> /dev/null; then
    echo "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" > holding
    # Slurm signals children first, and a shell that outlived its sleep would report a time.
    exec sleep 600
fi
echo took 5 us
END
chmod +x client
# A directory, because a file that the client reads would make the earlier results stale when it went.
mkdir stalled
cat > suite.yaml << 'END'
command: [./client, '{M}']
time: {pattern: 'took (\S+) us', unit: us}
problems: [{M: [1, 2, 3, 4, 5, 6], N: 1, K: 1}]
END
submit() { rm -f ran holding; "$gemmprof" run --suite suite.yaml --repeats 1 --slurm 2 --slurm_partition night --slurm_time 5 "$@"; }
# Returns once the task with item 5 has stalled on it, and has written its id to `holding`.
submit_and_stall() { rmdir stalled; submit "$@"; wait_for '[[ -s holding ]]'; }
ran() { sort ran | tr -d '\n'; }

echo 'An array measures every item once, and the report job runs after it'
submit --output_dir out
wait_for "$idle"
[[ $(ran) == 123456 ]]
grep -q '6 problems: 6 ok' out/slurm/report.log

echo 'A requeued task resumes'
submit_and_stall --output_dir out2
# Slurm holds a requeued task back for cred_expire seconds. Do not hurry it: a start in the same second as the requeue
# counts as revoked, and the task is dropped.
scontrol requeue "$(cat holding)"
wait_for "$idle"
[[ $(ran) == 1234556 ]]
grep -q '6 problems: 6 ok' out2/slurm/report.log

echo 'A cancelled task is reported as missing, and submitting again finishes it'
submit_and_stall --output_dir out3
scancel "$(cat holding)"
wait_for "$idle"
grep -q '1 missing, 5 ok' out3/slurm/report.log
submit --output_dir out3
wait_for "$idle"
[[ $(ran) == 5 ]]
"$gemmprof" report out3 --strict > /dev/null
echo 'Slurm: all passed'
