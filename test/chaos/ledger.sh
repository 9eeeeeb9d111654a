# Sourced by every command of a chaos run. A ledger line is "WHAT NAME KEY".
ledger=ledgers/$BELAY_RUN

note() { echo "$1 $name $BELAY_IDEMPOTENCY_KEY" >>"$ledger"; }

# The kernel frees the lock when its holder dies, so a lock that is taken means a living copy.
alone() {
  name=$1
  exec 9>"locks/$BELAY_RUN.${name//\//:}"
  flock -n 9 || note overlap
}

pause() { sleep "$1" 9>&-; }

# once NAME BEFORE AFTER: has its effect every time that it runs, between two pauses.
once() {
  alone "$1"
  note begin
  pause "$2"
  note effect
  pause "$3"
  echo "$name"
}

# keyed NAME BEFORE AFTER: like a server that honours idempotency keys.
keyed() {
  alone "$1"
  note begin
  pause "$2"
  grep -qxF "effect $name $BELAY_IDEMPOTENCY_KEY" "$ledger" || note effect
  pause "$3"
}

# happened NAME: the probe. It looks by key, so a probe with the wrong key causes a repeat.
happened() {
  alone "$1"
  note probe
  grep -qxF "effect $name $BELAY_IDEMPOTENCY_KEY" "$ledger"
}

# The first and the last command of a run that holds the concurrency key.
enter() { mkdir locks/key || name=key note intrusion; }
leave() { rmdir locks/key; }

# reached NAME TIMES: whether NAME has taken effect that often.
reached() { [ "$(grep -cF "effect $1 " "$ledger")" -ge "$2" ]; }
