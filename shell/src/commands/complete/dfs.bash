_dfs() {
    local candidates
    if candidates=$("${1/#\~/$HOME}" -complete -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null); then
        COMPREPLY=()
        [[ -n $candidates ]] && mapfile -t COMPREPLY <<<"$candidates"
        compopt -o filenames
        [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace
    else
        compopt -o default
    fi
}
complete -F _dfs dfs
