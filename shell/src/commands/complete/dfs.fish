function __dfs_complete
    dfs -complete -- (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
    or __fish_complete_path (commandline --current-token --cut-at-cursor)
end
complete --command dfs --no-files --arguments '(__dfs_complete)'
