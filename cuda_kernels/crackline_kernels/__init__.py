"""Pixel kernels. Each `name.cu` has its CPU counterpart in `name.py`, with the same arguments."""
