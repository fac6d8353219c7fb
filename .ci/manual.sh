# For the scripts that follow the manual.

fail() {
  echo "${0##*/}: $1" >&2
  exit 1
}

# Prints the first block of a page that is in this language and holds this text.
block() {
  awk -v fence='```'"$2" -v text="$3" '
    inside && /^```/ { if (found = index(code, text)) { printf "%s", code; exit } inside = 0; next }
    inside { code = code $0 "\n" }
    $0 == fence { inside = 1; code = "" }
    END { exit !found }' "$1" || fail "$1 has no $2 block with '$3'."
}
