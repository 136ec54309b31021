"""The ways of writing a box down, and the steps between them."""
