"""From the shim's spools to a trace. Nothing is imported here, so that `folder` loads quickly."""
