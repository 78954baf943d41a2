"""The methods of `PlasmaClient`, in a base class for each kind of work."""
