# For tests that edit a project at random and compare trees. Load it after helpers and sandbox.
# shellcheck disable=SC2154

# edits_in DIR ARGUMENT... and edits_inside ARGUMENT...: tests/edits.py, on the host and in the sandbox ID.
edits_in() { (cd "$1" && /usr/bin/python3 -IS "$PROJECT/tests/edits.py" "${@:2}"); }
edits_inside() { runcage sandbox exec -i "$ID" -- /usr/bin/python3 -IS - "$@" <"$PROJECT/tests/edits.py"; }

# random_project DIR SEED
random_project() { mkdir "$1" && edits_in "$1" edit "$2" 60; }
