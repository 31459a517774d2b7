# Turns the Markdown that docs/ uses into man macros. A table becomes a list with its first column as the
# tags, because long cells in columns are unreadable on a terminal.

function escape(text,    parts, count, i, out) {
    count = split(text, parts, "")
    for (i = 1; i <= count; i++)
        out = out (parts[i] in escapes ? escapes[parts[i]] : parts[i])
    return out
}

# Code and strong text are both bold. Either may run on to the next line.
function styled(text,    out, mark) {
    while (match(text, /\]\([^)]*\)/)) {
        out = substr(text, 1, RSTART - 1)
        text = substr(text, RSTART + RLENGTH)
        match(out, /\[[^[]*$/)
        text = substr(out, 1, RSTART - 1) substr(out, RSTART + 1) text
    }
    out = "\\&"
    while (in_code ? match(text, /`/) : match(text, /`|\*\*/)) {
        mark = substr(text, RSTART, RLENGTH)
        out = out escape(substr(text, 1, RSTART - 1))
        text = substr(text, RSTART + RLENGTH)
        if (mark == "`") in_code = !in_code; else in_strong = !in_strong
        out = out (in_code || in_strong ? "\\fB" : "\\fR")
    }
    return out escape(text)
}

function cells_of(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    gsub(/^\| *| *\|$/, "", row)
    count = split(row, cells, / *\| */)
    for (i = 1; i <= count; i++) gsub(/\001/, "|", cells[i])
    return count
}

function print_row(row,    cells, count, i) {
    count = cells_of(row, cells)
    print ".TP\n" styled(cells[1])
    for (i = 2; i <= count; i++)
        print (i > 2 ? ".br\n" : "") styled((count > 2 && headings[i] != "" ? headings[i] ": " : "") cells[i])
}

function begin(kind, macros) {
    if (block == kind) return
    if (block == "code") print ".fi\n.RE"
    if (macros) print macros
    block = kind
}

BEGIN {
    escapes["\\"] = "\\e"; escapes["-"] = "\\-"; escapes["'"] = "\\(aq"; escapes["\""] = "\\(dq"
    escapes["~"] = "\\(ti"; escapes["^"] = "\\(ha"
    CODE = ".PP\n.RS 4\n.nf"
}

/^```/ { fenced = !fenced; begin(fenced ? "code" : "", fenced ? CODE : ""); next }
fenced { print "\\&" escape($0); next }
/^$/ { begin(""); next }
/^    / && (block == "" || block == "code") { begin("code", CODE); print "\\&" escape(substr($0, 5)); next }
/^###/ { sub(/^#+ /, ""); print ".SS " styled($0); next }
/^#/ { sub(/^#+ /, ""); print ".SH " styled(toupper($0)); next }
/^\|[-|: ]*$/ && block == "table" { next }
/^\|/ && block != "table" { begin("table"); cells_of($0, headings); next }
/^\|/ { print_row($0); next }
/^(-|[0-9]+\.) / { begin("text"); print ".IP " ($1 == "-" ? "\\(bu" : $1) " 3"; sub(/^[^ ]+ /, "") }
{ begin("text", ".PP"); sub(/^ +/, ""); print styled($0) }

END { begin("") }
