"""The parts of bench/sets.py."""
