"""The UT-AAM face model: loading, saving, building and rendering one."""
