# Turns a command's --help into its man page. Give it name and summary with -v.
function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return text ~ /^\./ ? "\\&" text : text
}

BEGIN {
    print ".TH " toupper(name) " 1\n.SH NAME\n" roff(name) " \\- " roff(summary) "\n.SH SYNOPSIS\n.nf"
    section = "synopsis"
}
section == "synopsis" && /^$/ { print ".fi\n.SH DESCRIPTION"; section = "text"; next }
section == "synopsis" { sub(/^(Usage:)? */, ""); print roff($0); next }
/^$/ { if (section == "text") print ".PP"; next }
/^Options:/ { print ".SH OPTIONS"; section = "options"; next }
/^Examples:/ { print ".SH EXAMPLES\n.nf"; section = "examples"; next }
section != "examples" && /^ ? ? ? ? ? ? -/ {
    sub(/^ +/, "")
    split($0, parts, /   */)
    print ".TP\n.B " roff(parts[1])
    $0 = substr($0, length(parts[1]) + 1)
}
{ sub(/^ +/, ""); if ($0 != "") print roff($0) }
END { print ".fi\n.SH SEE ALSO\n.BR gpuset (1)" }
