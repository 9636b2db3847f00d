"""Users' functions: frozen as they stand, compiled to mean what Python means, and blamed by their lines.

Each has a twin in plain Python, which checks the compiled one and explains its errors.
"""
