"""The modules of the fused layers."""
