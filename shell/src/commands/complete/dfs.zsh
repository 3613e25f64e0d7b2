_dfs() {
    local output
    if output=$(${~words[1]} -complete -- "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null); then
        local -a candidates=(${(f)output})
        compadd -S '' -- ${(M)candidates:#*/}
        compadd -- ${candidates:#*/}
    else
        _files
    fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _dfs dfs
