# The mock and the declared ioctls against a real kernel, and a driver that is not ours.
