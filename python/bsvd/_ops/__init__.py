"""A module for each operation, with its shapes, C functions, public function and derivatives."""
