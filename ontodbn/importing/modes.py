"""Read an FMEA sheet into its failure modes, each with all the rows that describe it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ontodbn.importing.sheets import Columns, File, Row, Sheet, as_number, key, numbered, phrase, refuse, says_nothing

ROLES = {
    "id": "id,ref,reference,no,number,fmea id,item no",
    "system": "subsystem,system,assembly,equipment,equipment type,asset,asset type,machine",
    "item": "item,component,part,device,element,item/function,component name,part name,maintainable item,process step",
    "function": "function,functions,purpose",
    "mode": "failure mode,failure modes,type of failure,failure type,fault,failure,problem,mode,failure description",
    "cause": "cause,causes,failure cause,cause of failure,root cause,failure mechanism,mechanism,"
    "cause/mechanism of failure",
    "local-effect": "local effect,local effects,effect on item,immediate effect",
    "effect": "effect,effects,failure effect,effect of failure,end effect,system effect,effect on system,global effect,"
    "next higher level,next higher effect,next level effect,final effect,consequence,impact",
    "symptom": "symptom,symptoms,indication,sign,error signal,alarm,failure detection,warning signs",
    "control": "detection method,method of detection,failure detection method,current controls,controls,"
    "means of detection,detection controls,current detection controls,current design controls,"
    "current process controls,detected by",
    "matrix": "detection matrix",
    "severity": "severity,s,sev,severity class,severity rank,severity rating",
    "occurrence": "occurrence,o,occ,occurrence rank,occurrence rating,probability,likelihood,likeliness,frequency,p",
    "detection": "detection,d,det,detectability,detection rank,detection rating",
    "rate": "failure rate,part failure rate,lambda,λ,λp,fit,fpmh",
    "mtbf": "mtbf,mttf,mean time between failures",
    "ratio": "failure mode ratio,mode ratio,alpha,α,failure mode distribution",
    "beta": "failure effect probability,effect probability,beta,β",
    "action": "recommended action,action,actions,action to take,corrective action,mitigation,recommendation,repair",
    "note": "remark,remarks,comment,comments,note,notes",
}
_REPEATABLE = ("cause", "local-effect", "effect", "symptom", "control", "matrix", "action", "note")
_LEVELS = ("system", "item", "function", "mode")


@dataclass
class Mode:
    system: str
    item: str
    function: str
    name: str
    label: str
    rows: list[Row] = field(default_factory=list)


def read_modes(
    path: File, columns: Columns | None, sheet_name: str | None, content: bytes | None = None
) -> tuple[list[Mode], list[str]]:
    sheet = Sheet(path, ROLES, "mode", columns, sheet_name, content=content)
    _settle_roles(sheet)
    modes: dict[tuple[str, ...], Mode] = {}
    above, rate, left_out = dict.fromkeys(_LEVELS, ""), dict[str, dict[str, str]](), defaultdict(list)
    for row in sheet.rows(_REPEATABLE):
        own = [level for level in _LEVELS if key(row[level])]
        if own == ["mode"] and len(row.cells) == 1 and len(sheet.used) > 2:
            left_out["only a failure mode, and nothing about it"].append(row.number)
            continue
        for level in own:  # a blank repeats the cell above, until a level to its left changes
            if phrase(row[level]) != phrase(above[level]):
                above |= dict.fromkeys(_LEVELS[_LEVELS.index(level) :], "") | {level: row[level]}
                rate = {} if level in ("system", "item") else rate
        rate = {role: row.each(role) for role in ("rate", "mtbf") if row[role]} or rate
        if says_nothing(above["mode"]) or ("mode" not in own and not set(row.cells) - {*_LEVELS, "id"}):
            left_out["no failure mode"].append(row.number)
            continue
        mode = Mode(above["system"], above["item"], above["function"], above["mode"], label=above["mode"])
        mode = modes.setdefault(tuple(map(phrase, above.values())), mode)
        mode.rows.append(replace(row, cells=rate | row.cells) if row["ratio"] else row)
    if not modes:
        raise refuse(sheet.origin, "no row describes a failure mode", "give each its item and an effect")
    namesakes = defaultdict(list)
    for (system, item, _, name), mode in modes.items():
        namesakes[system, item, name].append(mode)
    for mode in (mode for group in namesakes.values() if len(group) > 1 for mode in group if mode.function):
        mode.label = f"{mode.name} ({mode.function})"
    remarks = [f"Left out, with {reason}: {numbered(rows)}." for reason, rows in left_out.items()]
    return list(modes.values()), sheet.remarks + remarks


def _settle_roles(sheet: Sheet) -> None:
    """Some headings mean one thing over numbers, and another over words."""
    for place, heading in enumerate(sheet.headings):
        if key(heading) in sheet.given or not (cells := sheet.column(place)):
            continue
        role, numeric = sheet.roles[place], sum(cell[0].isdigit() and len(cell) < 8 for cell in cells) > len(cells) / 2
        marks = all(as_number(cell) is not None or is_mark(cell) for cell in cells)
        if role == "detection" and not numeric and not any(re.match(r"\d+ ?[-–(:]", cell) for cell in cells):
            sheet.roles[place] = "" if max(map(len, cells)) < 10 else "control"
        elif role in ("", "symptom") and marks and re.search(r"\b(alarm|symptom|warning|trip)\b", heading.casefold()):
            sheet.roles[place] = "matrix"
        elif role in _REPEATABLE and role != "note" and all(as_number(cell) is not None for cell in cells):
            sheet.roles[place] = {"effect": "severity", "control": "detection"}.get(role, "")
        elif role == "item" and numeric and sheet.roles.count(role) > 1:
            sheet.roles[place] = "id"
        elif not role and (rate := re.match(r"(mt[bt]f)\b|failure rate\b|λ", heading.casefold())):
            sheet.roles[place] = "mtbf" if rate[1] else "rate"


def is_mark(text: str) -> bool:
    return text.casefold() in ("x", "y", "yes", "true", "✓")


def entries(row: Row, role: str) -> list[str]:
    """The separate things that a row's cells list, with semicolons or bullets between them."""
    parts = [part for text in row.each(role).values() for part in re.split(r";|(?:^|\n)\s*(?:[-*•]|\d[.)])\s", text)]
    return list({phrase(part): " ".join(part.split()) for part in parts if not says_nothing(part.strip())}.values())
