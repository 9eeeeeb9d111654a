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
#
# Starting a program costs about as much as a short command, so a recent bash uses its builtins where it can.
set -f
folder=$1 seconds=$2 cap=$3 cwd=$4 node=$5 redactor=$6
bash_release=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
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

# Nothing ever writes to descriptor 9. Bash 3.2 cannot wait for a part of a second.
pause() {
  if ((bash_release >= 400)); then read -t "$1" -u 9; else sleep "$1"; fi
}

# A stream that stays empty, or ends after a few bytes, needs no cat. A read with a timeout could lose a NUL, so this
# takes a byte at a time. An empty reply is a NUL, and this IFS keeps bash from escaping two bytes that it uses itself.
copy() {
  if [ -n "$redactor" ]; then
    NODE_OPTIONS= "$node" "$redactor"
    return
  fi
  if ((bash_release >= 502)); then
    local LC_ALL=C IFS=$'\1\177' n text= nul=
    for ((n = 0; n < 48; n++)); do
      read -r -d '' -n 1 || { printf %s "$text"; return; }
      text+=$REPLY
      [ -n "$REPLY" ] || { nul='\0'; break; }
      read -t 0 || { printf %s "$text" && text=; } || return
    done
    printf "%s$nul" "$text" || return
  fi
  cat
}

# Past the cap the rest is read and dropped, so that the command is neither blocked nor killed for it.
# So it is on a full disk. Status 1 says so at once, whether or not the pipe is ever closed.
keep() {
  trap '' XFSZ
  ulimit -f "$cap"
  copy >"$1" && exit 0
  exec 3<&0
  cat <&3 >/dev/null &
  exit 1
}

end_job() {
  if [ -n "$BELAY_LEFT_RUNNING" ] && kill -0 -- -$job; then true >left; fi
  kill -KILL -- -$job
}

# The pipes: 3 and 4 for standard output, 5 and 6 for standard error, 7 and 8 to let the job begin, and 9.
# A here-string is a pipe from bash 5.1 on, and Linux opens its other end by name.
pipe=/proc/self/fd/
if ((bash_release >= 501)) && exec 3<<<'' && [ -p ${pipe}3 ] && exec 4>${pipe}3 5<<<'' 7<<<'' 9<<<''; then
  for fd in 3 5 7 9; do read -u $fd; done
else
  pipe=pipe.$$.
  mkfifo ${pipe}{3,5,7,9} && exec 3<>${pipe}3 5<>${pipe}5 7<>${pipe}7 || exit 1
fi
exec 4>${pipe}3 3<${pipe}3 6>${pipe}5 5<${pipe}5 8>${pipe}7 7<${pipe}7 9<>${pipe}9 || exit 1

# Ends this process's group: itself and its helpers.
leave() {
  [[ $pipe == /* ]] || rm -f ${pipe}{3,5,7,9}
  kill -KILL 0
}

# The job gets a process group of its own. It begins only once the claim is made.
set -m
(
  set +m
  exec >&4 2>&6 3<&- 4>&- 5<&- 6>&- 8>&- 9<&-
  read -u 7 && exec 7<&- <stdin && cd "$cwd" || exit
  # The sandbox's guard needs no bash of its own.
  if [[ $1 == bash && $2 == */sandbox/guard.sh ]]; then . "${@:2}"; else exec "$@"; fi
) &
job=$!
set +m
exec 4>&- 6>&-

start_of $$
own_start=$start
start_of $job
job_start=$start
if ! LC_ALL=C ln -sn "$$ $own_start $job $job_start" claim; then
  kill -KILL $job
  leave
fi
echo >&8
exec 7<&- 8>&-

keep out <&3 5<&- &
out=$!
keep err <&5 3<&- &
err=$!
(
  pause "$seconds"
  start_of $job
  [ "$start" = "$job_start" ] || exit
  true >timeout
  kill -TERM -- -$job
  pause 2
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
  pause 1
  end_job
  while read -t 0 <>${pipe}3 || read -t 0 <>${pipe}5; do pause 0.2; done
  # The redactor then writes what it has held back. Everything else ignores this signal.
  kill -WINCH 0
  pause 1
  kill -KILL $out $err
) &
wait $out
out_status=$?
wait $err
err_status=$?
end_job
if [ -e left ] && [ $why = ended ]; then echo "$BELAY_LEFT_RUNNING" >>err; fi

LC_ALL=C ln -s "$status $why $out_status $err_status" exit
leave
