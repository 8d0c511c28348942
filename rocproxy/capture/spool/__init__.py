"""The folder and the files that the shim writes. It imports nothing, so `folder` loads quickly."""
