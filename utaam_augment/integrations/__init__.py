"""Adapters to libraries that this package does not depend on."""
