"""Every conversion of an argument, and every message about one."""
