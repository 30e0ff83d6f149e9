"""A scripted agent, for tests only.

A line with `FLAW[name]` or `FLAW[name:severity]` in it is a defect, titled `flaw-name`. The folder
given as the argument gets a file for each call, and holds `plan.json`: a behaviour for each role or
part, and under `finding` and `report` any fields to add to what is reported. Under `runs`, a part has the
arguments of each command that it runs; `proof` is a verifier's command, with `{path}` and `{name}` filled in.
"""
import json
import os
import re
import subprocess
import sys
import time

FLAW = re.compile(r"FLAW\[(\w+)(?::(\w+))?\]")

folder = sys.argv[1]
role, part, ticket = (os.environ[f"REDTEAM_{name}"] for name in ("ROLE", "PART", "TICKET"))
brief = sys.stdin.buffer.read().decode()
with open(f"{folder}/plan.json") as file:
    plan = json.load(file)
manner = plan.get(part, plan.get(role, "honest"))

texts = {}
for root, _, names in os.walk("."):
    for name in names:
        with open(f"{root}/{name}", errors="replace", newline="") as file:
            texts[f"{root}/{name}"[2:]] = file.read()
with open(f"{folder}/{time.time_ns()}-{os.getpid()}.tmp", "w") as file:
    json.dump({"role": role, "part": part, "brief": brief, "cwd": os.getcwd(), "env": dict(os.environ), "files": texts}, file)
os.rename(file.name, file.name[:-3] + "call")
call = file.name[:-3] + "call"

if "before" in plan:
    subprocess.run(plan["before"], shell=True, check=True, stdout=sys.stderr)

flaws = {}
for path, text in sorted(texts.items()):
    for number, line in enumerate(text.split("\n"), 1):
        for name, severity in FLAW.findall(line):
            flaws[name] = {"title": f"flaw-{name}", "severity": severity or "critical", "path": path, "line": number,
                           "quote": line.strip()[:200], "scenario": f"It goes wrong at {name}.", "class": name}
asked = [name for name in re.findall(r"flaw-(\w+)", brief) if name in flaws][:1]

if role == "adversary":
    shown = set() if manner == "blind" else {name for name, _ in FLAW.findall(brief)}
    report = {
        "summary": "I read the change.",
        "findings": [flaws[name] | plan.get("finding", {}) for name in sorted(shown) if name in flaws],
        "dimensions": "fatal-flaws hidden-risks fragility assumptions completeness alternatives".split(),
        "rubric": [{"id": n, "status": "pass", "note": "It holds."} for n in sorted(set(re.findall(r"^(?:POLICY|CHECK) (\S+) \(", brief, re.M)))],
    }
elif role == "verifier":
    said = manner in ("confirmed", "refuted", "partial", "unavailable")
    report = {"result": manner if said else "confirmed" if asked else "refuted", "evidence": "I read the file."}
    if asked and "proof" in plan:
        report["repro"] = plan["proof"].replace("{path}", flaws[asked[0]]["path"]).replace("{name}", asked[0])
else:
    for name in asked if manner == "honest" else []:
        with open(flaws[name]["path"], "w", newline="") as file:
            file.write(re.sub(rf"FLAW\[{name}(:\w+)?\]", plan.get("mend", "mended"), texts[flaws[name]["path"]]))
    if "edit" in plan:
        subprocess.run(plan["edit"].replace("{name}", "".join(asked)), shell=True, check=True, stdout=sys.stderr)
    report = {"status": "closed", "summary": f"Mend {''.join(asked) or 'it'}"}

if "REDTEAM_RUN" in os.environ and part in plan.get("runs", {}):
    runs = [subprocess.run([os.environ["REDTEAM_RUN"], *words], capture_output=True, text=True) for words in plan["runs"][part]]
    with open(call) as file:
        record = json.load(file)
    with open(call, "w") as file:
        json.dump(record | {"ran": [[run.returncode, run.stdout] for run in runs]}, file)

text = json.dumps({"ticket": ticket} | report | plan.get("report", {}).get(part, {}))
if manner == "hang":
    with open(f"{folder}/child.tmp", "w") as file:
        file.write(str(subprocess.Popen(["sleep", "300"]).pid))
    os.rename(file.name, f"{folder}/child")
    time.sleep(300)
if manner == "wait":
    while not os.path.exists(f"{folder}/go"):
        time.sleep(0.02)
if manner == "prose" or (manner == "prose-once" and "earlier attempt" not in brief):
    text = "Looks good to me."
print({"echo": brief, "cut": text[:-9], "stale": text.replace(ticket, "0" * 32)}.get(manner, text))
sys.exit(9 if manner == "crash" or ("crash_on" in plan and plan["crash_on"] in brief) else 0)
