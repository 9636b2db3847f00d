"""The errors that gridrl raises for bad input. Each message names the cause."""


class GridrlError(ValueError):
    """Something that the caller gave can't be used."""


class MapError(GridrlError):
    """A map, a scenario or a cell on a map can't be used."""


class TooLargeError(GridrlError, MemoryError):
    """The work asked for would not fit in memory."""


class DivergedError(GridrlError):
    """Values grew to infinity or became NaN."""


class SavedFileError(GridrlError):
    """A file is not a whole gridrl result that this version can open."""


class UnavailableError(GridrlError, RuntimeError):
    """An optional package, a device, a display or a cluster is missing."""
