# gpuset itself knows what can come next: see src/cli/complete.h.
_gpuset() {
    local typed=${COMP_WORDS[COMP_CWORD]} words=() line offset i
    # Bash splits --vram=4G and 0:1 at their punctuation.
    local positions=()
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ ${COMP_WORDS[i]} == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
            words[-1]+=${COMP_WORDS[i]}
        else
            words+=("${COMP_WORDS[i]}") positions+=("$i")
        fi
    done
    COMPREPLY=()
    while IFS=$'\t' read -r line _; do
        case $line in
        :files) compopt -o default ;;
        :command*)
            offset=${positions[${line#:command } - 1]}
            if declare -F _command_offset >/dev/null; then
                _command_offset "$offset"
            elif ((offset == COMP_CWORD)); then
                mapfile -t COMPREPLY < <(compgen -c -- "$typed")
            else
                compopt -o default
            fi
            ;;
        *) COMPREPLY+=("$line") ;;
        esac
    done < <("$1" complete "${words[@]}" 2>/dev/null)
}
complete -F _gpuset gpuset
