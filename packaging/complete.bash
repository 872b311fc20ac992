# shellcheck shell=bash
# Completion for profkit and its tools. The build appends _profkit_describe, from the command tables.
# Where nothing is offered, bash completes file names.

_profkit_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

# Completes the command line that starts at word $1.
_profkit_launched() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif ((COMP_CWORD == $1)); then
        _profkit_offer -c
    fi
}

_profkit_value() {
    case $1 in
    -p | --pid) _profkit_offer -W "$(cd /proc && echo [0-9]*)" ;;
    --format) _profkit_offer -W 'text top folded json html pprof' ;;
    --state) _profkit_offer -W 'running waiting' ;;
    --source) _profkit_offer -W 'perf ptrace' ;;
    --epoch) _profkit_offer -W 'latest all' ;;
    esac
}

_profkit() {
    local command=${COMP_WORDS[0]##*/} at=1 commands='' options='' valued='' launches=0 word
    COMPREPLY=()
    if [[ $command == profkit ]]; then
        ((COMP_CWORD == 1)) || command=${COMP_WORDS[at++]}
    fi
    _profkit_describe "$command"
    if [[ $commands ]]; then
        _profkit_offer -W "$commands"
        return
    fi
    for (( ; at < COMP_CWORD; at++)); do
        word=${COMP_WORDS[at]}
        [[ $word == -[!-]?* ]] && word=-$word
        if [[ $word == -- ]]; then
            _profkit_launched $((at + 1))
            return
        elif [[ $valued == *" $word "* ]]; then
            [[ ${COMP_WORDS[at + 1]} == = ]] && ((at++))
            if ((++at >= COMP_CWORD)); then
                _profkit_value "$word"
                return
            fi
        elif [[ $word != -* ]] && ((launches)); then
            break
        fi
    done
    if ((at == COMP_CWORD)) && [[ ${COMP_WORDS[at]} == -* ]]; then
        _profkit_offer -W "$options"
    elif ((launches)); then
        _profkit_launched "$at"
    elif [[ $command == sample ]]; then
        _profkit_offer -W "$(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]._+-]*' | sort -u)"
    fi
}
