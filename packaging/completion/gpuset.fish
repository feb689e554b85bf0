# gpuset itself knows what can come next: see src/cli/complete.h.
function __gpuset_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    for line in ($words[1] complete $words[2..] "$typed" 2>/dev/null)
        switch $line
            case :files
                __fish_complete_path "$typed"
            case ':command *'
                set -l first (math (string split ' ' $line)[2] + 1)
                complete -C (string join ' ' -- (string escape -- $words[$first..]) "$typed")
            case '*'
                echo $line
        end
    end
end
complete -c gpuset -f -a '(__gpuset_complete)'
