"""Pictures from a model: virtual faces, and edits of a real photo."""
