"""The drivers of transposes and float16 math."""
