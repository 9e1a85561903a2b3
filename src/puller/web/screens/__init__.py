"""The screens. Each is a function from a Visit to the values of the template of its name."""
