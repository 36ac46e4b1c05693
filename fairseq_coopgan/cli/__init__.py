"""The subcommands of `coopgan`. Each imports its heavy parts only when it runs."""
