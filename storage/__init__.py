"""The store: writing results, finding them and querying them. It knows nothing of torch or Ray."""
