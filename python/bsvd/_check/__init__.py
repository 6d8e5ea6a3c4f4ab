"""The parts of `python -m bsvd`, which compares a machine's results with recorded hashes."""
