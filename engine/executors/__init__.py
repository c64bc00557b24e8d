"""The ways of doing jobs: in this process, or through Ray Tune."""
