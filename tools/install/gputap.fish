# Fish's completion for gputap. The command itself says what fits.
function __gputap_answer
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    set -e words[1]
    $program __complete $words "$typed" 2>/dev/null
end

function __gputap_wants
    set -l answer (__gputap_answer)
    contains -- "$answer[1]" $argv
end

complete -c gputap -f -a '(__gputap_answer)[2..]'
complete -c gputap -n '__gputap_wants files folders commands' -F
complete -c gputap -n '__gputap_wants commands' -a '(__fish_complete_command)'
