#!/usr/bin/env bats
# Secret files as editors save them, and as programs print them.
# shellcheck disable=SC2016

load helpers

once() { runcage once --rootfs rootfs "$@"; }

# grant NAME:FORM...: each from the file of that name.
grant() {
    policy "$(jq -nc --arg work "$WORK" '{default: {secrets: ($ARGS.positional | map(split(":") |
        {key: .[0], value: {file: "\($work)/\(.[0])", as: .[1]}}) | from_entries)}}' --args "$@")"
}

# save_all_ways TEXT
save_all_ways() {
    printf '%s\n' "$1" >"$WORK/LF"
    sed 's/$/\r/' "$WORK/LF" >"$WORK/CRLF"
    tr '\n' '\r' <"$WORK/LF" >"$WORK/CR"
    printf '\n %s \t\n\n' "$1" >"$WORK/BLANKS"
    printf '\xef\xbb\xbf' | cat - "$WORK/CRLF" >"$WORK/UTF8"
    iconv -f UTF-8 -t UTF-16LE "$WORK/UTF8" >"$WORK/UTF16LE"
    iconv -f UTF-8 -t UTF-16BE "$WORK/UTF8" >"$WORK/UTF16BE"
    WAYS=(LF CRLF CR BLANKS UTF8 UTF16LE UTF16BE)
}

@test "a variable has the same value however its file was saved" {
    save_all_ways $'made-up-é\nsecond'
    grant "${WAYS[@]/%/:env}"
    run -0 once -- sh -c 'for name; do eval "echo \"\$$name\"" | base64; done' sh "${WAYS[@]}"
    assert_equal "$(uniq -c <<<"$output" | xargs)" "7 $(base64 <"$WORK/LF")"
}

@test "a secret file arrives unchanged, and is hidden whether it is printed as bytes or as text" {
    save_all_ways $'made-up-first\nmade-up-second'
    for way in "${WAYS[@]}"; do
        grant "$way:file"
        run -0 once -- sh -c 'md5sum </run/secrets/$0; printf "made-up-first\nmade-up-second\n"; cat /run/secrets/$0 >&2' "$way"
        assert_contains "$output" "$(md5sum <"$WORK/$way")"
        assert_equal "$(grep -aoF "[secret $way]" <<<"$output" | wc -l)" 2
        assert_lacks "$output" made-up
    done
}

@test "a secret of several lines is hidden when it is indented, joined or split across writes" {
    printf 'made-up-first \r\nmade-up-second\r\n' >"$WORK/key"
    grant key:file
    run -0 once -- sh -c 'printf "  made-up-first\n  made-up-second,made-up-firstmade-up-second,made-up-first\r"
        sleep 0.1; printf "\r\nmade-up-second,made-up-first other"'
    assert_equal "$output" "  [secret key],[secret key],[secret key],made-up-first other"
}

@test "a secret is hidden when JSON or repr has escaped it" {
    printf 'made-up-"first"\nmade-up-second\n' >"$WORK/key"
    grant key:file
    run -0 once -- printf '%s,' 'made-up-\"first\"\nmade-up-second' 'made-up-"first"\nmade-up-second' 'made-up-"first"\nother'
    assert_equal "$output" '[secret key],[secret key],made-up-"first"\nother,'
}

@test "no artifact holds a secret that was read as text, wherever in the file it lies" {
    printf '\xef\xbb\xbfmade-up-first\r\nmade-up-second\r\n' >"$WORK/key"
    grant key:file
    run once --artifacts out -- sh -c 'cd /output; echo made-up-first >plain
        for offset in 0 1048570 1310710; do { head -c $offset /dev/zero; printf "made-up-first\nmade-up-second"; } >$offset; done'
    assert_equal "$(ls out) $(receipt '.artifactsSkipped | length')" "plain 3"
}

@test "a file with nothing but a mark and blanks is refused, and so is UTF-16 without a mark as a variable" {
    grant TOKEN:env
    printf '\xef\xbb\xbf  \r\n' >"$WORK/TOKEN"
    run -1 once -- true
    assert_contains "$output" "fewer than 4 bytes"
    echo made-up | iconv -t UTF-16LE >"$WORK/TOKEN"
    run -1 once -- true
    assert_contains "$output" "save it as UTF-8"
}
