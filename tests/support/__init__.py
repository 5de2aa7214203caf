"""Shared by the tests, the recorder and the benchmarks."""
