"""Long jobs that write many files on all cores, and resume after a kill."""
