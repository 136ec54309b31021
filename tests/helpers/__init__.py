"""What the tests share: seeded shapes, independent oracles and assertions."""
