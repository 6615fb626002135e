# shellcheck shell=bash
# Timed stages, for `dev` and `.ci/run`. A stage that fails does not stop the next.

# begin_stages makes the table. Call end_stages to print and remove it.
begin_stages() { stage_table=$(mktemp); }

# run_stage NAME COMMAND... adds a row to the table. Bash ignores `set -e` in anything that is
# called from `if`, `!`, `&&` or `||`, so neither this function nor its callers may be.
run_stage() (
  set +e
  local began=$SECONDS outcome=ok stat
  (
    set -e
    "${@:2}"
  )
  # shellcheck disable=SC2181 # See above.
  (($? == 0)) || outcome=FAILED
  # Fields 16 and 17 are the children's user and system time, in hundredths of a second.
  read -ra stat <"/proc/$BASHPID/stat"
  printf '%-24s %5d s %5d s  %s\n' "$1" $((SECONDS - began)) $(((stat[15] + stat[16]) / 100)) \
    "$outcome" >>"$stage_table"
)

# Prints the names of those that have failed, one a line.
failed_stages() { sed -nE 's/( +[0-9]+ s){2}  FAILED$//p' "$stage_table"; }

# Fails if any stage did.
end_stages() {
  local rows
  rows=$(<"$stage_table")
  rm "$stage_table"
  printf '\n%-24s %7s %7s\n%s\n' stage wall CPU "$rows"
  [[ $rows != *FAILED* ]]
}
