"""Kernels made of stages that compile alone.

A *stage* is a small function of *views*, which are named fields such as "this lane's action". Its compiled code depends
on the fields' types and not on where they are kept, so it is compiled once and cached. A *program* says which stages
run in which loops over a block of lanes. Linking a program fuses its stages into one kernel, in which every `Constant`
is known. The same program runs in plain Python, and on a GPU.
"""
