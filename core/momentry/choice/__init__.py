"""Choosing a model: how the values are taken, which families are tried, and which may win.

Every rule reads properties of the families and of the data, and none a name.
"""
