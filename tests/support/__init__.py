"""What the tests share: ROCm runtimes, target programs, and ways to run them."""
