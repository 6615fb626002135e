#compdef gputap
# Zsh's completion for gputap. The command itself says what fits.
local -a answer
answer=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
case $answer[1] in
  words)
    answer=("${(@)answer[2,-1]/$'\t'/:}")
    _describe 'gputap' answer
    ;;
  commands) _command_names -e ;;
  folders) compset -P '--*='; _files -/ ;;
  *) compset -P '--*='; _files ;;
esac
