"""The parts of bench/sweeps.py."""
