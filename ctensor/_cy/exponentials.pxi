# Exponentials, logarithms, powers and the activations made of them.
