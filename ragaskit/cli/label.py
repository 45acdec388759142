"""Draw a sheet of answers for people to label, to check the judge against."""

from pathlib import Path

import ragaskit as rk
from ragaskit.cli.options import Given, Parser, taken_by


def main(arguments: list[str]) -> int:
    parser = Parser("label", __doc__)
    parser.add_sources("Result files or folders.")
    parser.add_argument("--metric", "-m", metavar="NAME", help="The metric to check.")
    parser.add_argument("-n", "--n", type=int, help="How many questions to draw. (default: 30)")
    parser.add_options("label_sheet", skip=["path"])
    parser.add_options("load")
    about = "A new .xlsx or .csv file. (default: labels.xlsx)"
    parser.add_argument("--output", "-o", dest="path", metavar="FILE", type=Path, help=about)
    parser.add_argument("--lang", choices=("en", "zh"), help="The language of the instructions.")
    given: Given = {"path": Path("labels.xlsx")} | parser.parse(arguments)

    from ragaskit.wording import Wording

    study = rk.load(given["sources"], **taken_by(rk.load, given))
    sheet = rk.label_sheet(study, **taken_by(rk.label_sheet, given))
    column = next(name for name in sheet.columns if name.startswith("human_"))
    say = Wording(given.get("lang", "en"))
    print(say("agreement.saved", n=len(sheet), path=given["path"], column=column))
    return 0
