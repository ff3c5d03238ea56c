"""Runs real HIP software under anygpu and counts what passes. docs/conformance.md describes it."""
