"""Files, tables and RAGAS objects to a Study.

`load` tells what was passed. `formats` turns a file into sheets, and `runs` leads each sheet
through the steps: `flatten`, `non_data_rows`, `layouts`, `columns` and `averages`.
`folders` and `configs` name the runs and gather them.
"""
