# Vector types and their operations, with one header for each instruction set. No geometry.
