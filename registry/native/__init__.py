"""The optional native library: compiled forms of the transformer and of the plain recurrent cell.

`choice.py` decides whether a training uses it. Each model has a `.cpp` file, and a `.py` file that calls it.
"""
