//! The dfs shell.
