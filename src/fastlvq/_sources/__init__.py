"""Where training reads its rows from: arrays and memory maps. Dask's are in ``_remote``."""
