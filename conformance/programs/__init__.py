"""Test programs for clients that ship none. Each prints `PASS name` or `FAIL name`, and has `--list`."""
