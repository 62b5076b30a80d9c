"""The UT-AAM as users hold it: loading, saving and building one."""
