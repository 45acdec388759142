"""Files, tables and RAGAS objects to a Study.

`load` tells what was passed, and `formats` turns a file into sheets. `runs` then reads each
sheet: `non_data_rows` takes out what is no question, `columns` says what each column holds, and
`layouts` finds the configurations and replays. `configs` names the runs and gathers them.
"""
