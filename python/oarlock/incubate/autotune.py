"""Choosing kernels by timing them."""
