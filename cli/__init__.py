"""The `rocproxy` command: one thin module per subcommand."""
