#!/bin/bash
# Runs a program while a helper runs beside it: the proxy outside the sandbox, and the bridge inside.
#
#   beside.sh NODE HELPER PROGRAM [ARGUMENT...]
#
# The helper alone gets BELAY_NETWORK. It prints the program's variables as NAME=VALUE, and an empty line once it listens.
trap '' TERM
exec 4< <(cd / && NODE_OPTIONS= exec "$1" "$2" </dev/null)
helper=$!
unset BELAY_NETWORK
shift 2
while read -r line <&4 || exit 125; [ -n "$line" ]; do export "$line"; done

# Bash would announce a program that a signal has ended.
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&- 4<&-)
status=$?
# The helper has the last word on standard error, where no excerpt cuts it.
kill -TERM $helper
wait $helper
exit $status
