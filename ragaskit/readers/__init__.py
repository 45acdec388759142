"""Files, tables and RAGAS objects to a Study; published text to Claims."""
