"""The annotation formats. Each is a module; `registry` says which one a file or folder is in."""
