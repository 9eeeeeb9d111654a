#!/bin/bash
# Runs one command so that it outlives the worker that started it. Suits bash 3.2 and macOS.
#
#   supervisor.sh FOLDER SECONDS CAP_KB CWD NODE REDACTOR PROGRAM [ARGUMENT...]
#
# It must lead a process group of its own. It leaves these in FOLDER:
#   claim     a link to "PID START JOB JOB_START". Making it is atomic, so only one supervisor runs the command.
#   out, err  what the command printed, up to the cap
#   exit      a link to "STATUS WHY OUT_STATUS ERR_STATUS". A link is whole or absent, and fits on a full disk.
# If BELAY_LEFT_RUNNING is set, it is added to err when the command leaves a process behind.
set -f
folder=$1 seconds=$2 cap=$3 cwd=$4 copy=(cat)
if [ -n "$6" ]; then copy=("$5" "$6"); fi
shift 6
cd "$folder" || exit 1

# Pids are reused, so a process is named by its pid and its start. This agrees with processStart.
start_of() {
  start=
  if [ -r /proc/self/stat ]; then
    read -r stat <"/proc/$1/stat" || return
    set -- ${stat##*) }
    start=${20}
  else
    set -- $(LC_ALL=C TZ=UTC /bin/ps -o lstart= -p "$1")
    local IFS=_
    start="$*"
  fi
}

# Past the cap the rest is read and dropped, so that the command is neither blocked nor killed for it.
# So it is on a full disk. Status 1 says so at once, whether or not the pipe is ever closed.
keep() {
  trap '' XFSZ
  ulimit -f "$cap"
  NODE_OPTIONS= "${copy[@]}" >"$1" && exit 0
  exec 3<&0
  cat <&3 >/dev/null &
  exit 1
}

end_job() {
  if [ -n "$BELAY_LEFT_RUNNING" ] && kill -0 -- -$job; then true >left; fi
  kill -KILL -- -$job
}

mkfifo "out.$$" "err.$$" || exit 1
# The job gets a process group of its own, and cannot begin until its pipes have readers.
set -m
(exec >"out.$$" 2>"err.$$" <stdin && cd "$cwd" && exec "$@") &
job=$!
set +m

start_of $$
own_start=$start
start_of $job
job_start=$start
if ! ln -sn "$$ $own_start $job $job_start" claim; then
  kill -KILL $job
  exit 1
fi

keep out <"out.$$" &
out=$!
keep err <"err.$$" &
err=$!
(
  sleep "$seconds"
  start_of $job
  [ "$start" = "$job_start" ] || exit
  true >timeout
  kill -TERM -- -$job
  sleep 2
  kill -KILL -- -$job
) &
watchdog=$!

wait $job
status=$?
why=ended
if [ -e cancelled ]; then why=cancelled; elif [ -e timeout ]; then why=timeout; fi
kill -KILL $watchdog

# Something left in the background may hold the pipes open. It gets a second to finish.
# What has left the job's group holds them for good, so the copies are ended, once they have read all there is.
(
  sleep 1
  end_job
  while read -t 0 <>"out.$$" || read -t 0 <>"err.$$"; do sleep 0.2; done
  # The redactor then writes what it has held back. Everything else ignores this signal.
  kill -WINCH 0
  sleep 1
  kill -KILL $out $err
) &
wait $out
out_status=$?
wait $err
err_status=$?
end_job
if [ -e left ] && [ $why = ended ]; then echo "$BELAY_LEFT_RUNNING" >>err; fi

ln -s "$status $why $out_status $err_status" exit
kill -KILL 0
