"""What the operations' derivative rules share. They are written once for all frameworks.

A rule is made of array operators and of the library's own operations, which a `Toolkit` runs so
that they can be differentiated in turn. It has no branch on a value and writes nothing in place.
Each product is the library's matmul. None stands for zeros throughout. A direction is the tangent
of an input, and `of_x` is the direction or gradient that belongs to x.
"""
