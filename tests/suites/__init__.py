"""Other projects' GPU tests, which judge the emulator. scripts/test-suites runs them."""
