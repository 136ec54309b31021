# The loops over plain arrays: transposes and float16 math.
