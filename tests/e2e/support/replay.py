"""The agent of the manual's transcripts. It gives the findings that a model gave, while their lines are there."""
import json
import os
import pathlib
import sys

brief, role = sys.stdin.read(), os.environ["REDTEAM_ROLE"]
known = json.loads(pathlib.Path(__file__).with_suffix(".json").read_text())
paths = {finding["path"]: pathlib.Path(finding["path"]) for finding in known}
there = [finding for finding in known if paths[finding["path"]].exists() and finding["quote"] in paths[finding["path"]].read_text()]

if role == "adversary":
    # A finding that rests on a guideline is made only if the brief holds that guideline.
    shown = [finding for finding in there if finding["quote"] in brief and finding.get("guideline", "") in brief]
    report = {"findings": shown}
elif role == "verifier":
    report = {"result": "confirmed" if any(finding["title"] in brief for finding in there) else "refuted"}
else:
    code = paths["paging.py"]
    code.write_text(code.read_text().replace("len(items) // size", "(len(items) + size - 1) // size"))
    report = {"status": "closed"}
print(json.dumps({"ticket": os.environ["REDTEAM_TICKET"], "summary": "Round page_count up to include the last partial page"} | report))
