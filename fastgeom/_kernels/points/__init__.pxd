# The loops that test points against boxes.
