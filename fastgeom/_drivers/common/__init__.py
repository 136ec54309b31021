"""What every driver needs: the thread team, the kernels in use, memory, sorting and validation."""
