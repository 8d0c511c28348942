"""The log that HIP writes with AMD_LOG_LEVEL, which can be imported."""
