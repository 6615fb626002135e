# shellcheck shell=bash
# Bash's completion for gputap. The command itself says what fits.
_gputap() {
  local word kind words=() answer=() typed=${COMP_WORDS[COMP_CWORD]}
  # Bash splits --option=value into three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $word == = ]] || words+=("$word"); done
  [[ $typed != = ]] || typed=
  mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]}" "$typed" 2>/dev/null)
  kind=${answer[0]:-files}
  answer=("${answer[@]:1}")
  COMPREPLY=("${answer[@]%%$'\t'*}")
  [[ $kind != commands || $typed == [./~]* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$typed")
  case $kind in
    files | commands) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _gputap gputap
