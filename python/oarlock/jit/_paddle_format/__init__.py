"""Writes a saved program in Paddle's format.

Reading order: pir.py, the JSON; writer.py, which goes through a program's steps; rules/, which says
what ops each function becomes; file.py.
"""
