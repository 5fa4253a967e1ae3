"""The public functions: checks, defaults and policy.

``data`` is a `Scan` or an array, ``(view, column)`` or ``(view, row, column)``. Angles are degrees.
"""
