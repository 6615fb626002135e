# shellcheck shell=bash disable=SC2034 # The scripts that source this use the variable.

# use_fresh_apt FOLDER [OPTIONS...] sets `apt` to an apt-get with its lists and downloads in FOLDER.
# The machine's lists may be empty or old, and only root can update them.
use_fresh_apt() {
  mkdir -p "$1"/{lists,cache/archives}/partial
  apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$1/lists"
    -o "Dir::Cache=$1/cache" -o Acquire::Languages=none "${@:2}")
  "${apt[@]}" update >&2 || true # One source may fail, and not matter.
}
