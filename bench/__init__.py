"""The benchmark: kernels under anygpu, as plain C loops and under PoCL. docs/benchmark.md gives the method."""
