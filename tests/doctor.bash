# Shared by the tests of gpuset doctor. Load it after helpers.

# causes ARGUMENT...: the ids that are not folded under another, or "none".
causes() {
    gpuset doctor --json "$@" | jq -r '[.findings[] | select(.symptom_of == null) | .id]
        | unique | join(" ") | sub("^$"; "none")'
}
