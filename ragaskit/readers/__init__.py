"""Files, tables and RAGAS objects to a Study; published text to Claims.

Results go one way: `sources` tells what was passed, `formats` turns it into sheets, `tables`
turns each sheet into runs with the help of `names` and `cells`, and `studies` gathers the runs.
"""
