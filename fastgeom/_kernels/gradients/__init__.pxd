# The derivatives of an overlap by the numbers in each row. docs/design.rst derives them.
