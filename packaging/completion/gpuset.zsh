#compdef gpuset
# gpuset itself knows what can come next: see src/cli/complete.h.
local line
local -a candidates
for line in ${(f)"$($words[1] complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"}; do
    case $line in
    (:files) _files; return ;;
    (:command*)
        shift ${line#:command } words
        (( CURRENT -= ${line#:command } ))
        _normal
        return ;;
    (*) candidates+=("${${line/$'\t'/:}%:}") ;;
    esac
done
_describe gpuset candidates
