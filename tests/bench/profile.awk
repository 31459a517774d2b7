# Rows of CPU time by kind of work, with a column for each file of perf's samples. See profile.sh.
BEGIN { kinds = split(known, table, ";") - 1 }

{
    stack = ""
    for (i = 2; i <= NF && $i ~ /kernel/; i++)
        stack = stack $i
    kind = i > 2 ? "kernel: the rest" : $2 ~ /ld-linux/ ? "user space: the dynamic loader" : "user space: the runtime, its libraries and the workload"
    for (k = kinds; k > 0 && i > 2; k--) {
        split(table[k], pair, "=")
        if (stack ~ pair[2]) kind = "kernel: " pair[1]
    }
    # What runs outside the test host has pid 0 here.
    if (kind ~ /later/ || ($1 !~ /^(rounds|perf) / && $1 !~ / 0 *$/)) {
        seen[kind]
        samples[kind, FILENAME]++
        samples["all", FILENAME]++
    }
}

function row(kind,    text, column) {
    for (column = 1; column < ARGC; column++)
        text = text sprintf(" %.1f |", samples[kind, ARGV[column]] / 3000)
    return "| " kind " |" text
}

END {
    by_time = "sort -t\"|\" -k3 -rn"
    for (kind in seen) print row(kind) | by_time
    close(by_time)
    print row("all")
    for (i = 1; i < ARGC; i++)
        if (!samples["all", ARGV[i]]) exit 1
}
