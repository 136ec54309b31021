"""Jobs on points: which lie in which shapes, and the least rectangle round some."""
