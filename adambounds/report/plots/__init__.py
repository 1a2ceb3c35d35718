"""Pictures of results. Only ``gallery`` can be imported without matplotlib."""
