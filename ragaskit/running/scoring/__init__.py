"""Running RAGAS's metrics on what is left of a study. Importing a module here imports RAGAS."""
