"""Other tools' formats, a package or module for each. `exporting` and `importing` pick one."""
