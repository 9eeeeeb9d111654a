#!/bin/bash
# Runs bubblewrap, and undoes what it did to protected paths that no mount can hold: links, and absent paths.
# Mounting over an absent path would make a file in the workspace.
#
#   guard.sh NOTES ASIDE COPY ROOT [PATH...] -- PROGRAM [ARGUMENT...]
#
# Meanwhile a note in NOTES lists each path with its link's target, so that Belay trusts none that has changed,
# even if this script is killed. watch.ts reads the notes. The command sees the folder COPY at the path ROOT; both
# are empty if it has no private copy. The supervisor sources this script in a subshell, where $$ is another process.
notes=$1 aside=$2 copy=$3 root=$4 paths=() targets=()
shift 4
look() {
  if [ -L "$1" ]; then target=$(readlink "$1"); elif [ -e "$1" ]; then target=//; else target=; fi
}
while [ "$1" != -- ]; do
  look "$1"
  if [ "$target" != // ]; then paths+=("$1") targets+=("$target"); fi
  shift
done
shift

# The command gets the group's SIGTERM and time to act on it. Bubblewrap would die of it and kill the command.
trap '' TERM
[ ${#paths[@]} -gt 0 ] || exec "$@"

read -r stat </proc/self/stat
fields=(${stat##*) })
name=${stat%% *}-${fields[19]}
for i in "${!paths[@]}"; do
  printf '%s\0%s\0' "${paths[i]}" "${targets[i]}" || exit 125
  [ -n "$copy" ] || continue
  # What a killed command leaves in a copy may be applied to the real folder.
  real=$root${paths[i]#"$copy"}
  look "$real"
  [ "$target" != "${targets[i]}" ] || printf '%s\0%s\0' "$real" "$target" || exit 125
done >"$notes/$name" || exit 125

"$@"
status=$?

for i in "${!paths[@]}"; do
  path=${paths[i]}
  look "$path"
  [ "$target" != "${targets[i]}" ] || continue
  [ $status -ne 0 ] || status=1
  echo "belay: $root${path#"$copy"} is read-only in the sandbox, and changed while this command ran." >&2
  if [ -n "$target" ]; then
    mkdir -p "$aside/$name.$i" && mv "$path" "$aside/$name.$i/" || exit $status
    echo "belay: what was there is now in $aside/$name.$i." >&2
  fi
  if [ -n "${targets[i]}" ]; then ln -s -- "${targets[i]}" "$path" || exit $status; fi
done
rm -f "$notes/$name"
exit $status
