"""Work orders, from a maintenance system's export."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ontodbn.errors import ReadingsError, TableError
from ontodbn.importing.sheets import Columns, File, Row, Sheet, numbered, refuse, says_nothing
from ontodbn.kb.orders import WorkOrder, order_key
from ontodbn.signals.exports import DateOrder

# Plain headings, then Maximo's attributes and SAP PM's labels and fields.
ROLES = {
    "id": "work order,work order number,work order no,work order id,wo,wo number,wo no,wo id,wonum,order,order number,"
    "order no,order id,aufnr,auftrag,工单号,工单编号,工单,"
    "notification,notifictn,qmnum,job number,job no,ticket,id,number",
    "site": "site,siteid,plant,maintenance plant,maintplant,planning plant,werks,werk,工厂",
    "asset": "asset,assetnum,asset number,asset no,asset id,asset tag,equipment,equipment number,equipment no,"
    "equipment id,equnr,machine,tag,设备,设备编号,asset name,equipment name,设备名称,"
    "functional location,functional loc,func loc,tplnr,technischer platz,location",
    "status": "status,wo status,work order status,system status,user status,状态",
    "opened": "reported date,reportdate,date reported,reported,malfunction start,malfunct start,ausvn,"
    "notification date,notif date,qmdat,created on,created,created date,date created,erdat,opened,date opened,"
    "open date,date,datum,actual start,actstart,basic start date,bas start date,gstrp,eckstarttermin,start date,"
    "报修日期,报修时间,日期",
    "closed": "actual finish,actfinish,actual finish date,actual end,getri,completed,completed date,date completed,"
    "completion date,closed,date closed,close date,malfunction end,malfunct end,ausbs,finish date,end date,"
    "完成日期,完成时间",
    "description": "description,short text,short description,work order description,wo description,work description,"
    "summary,title,ktext,qmtxt,kurztext,描述,故障描述",
    "notes": "long description,description_longdescription,long text,ldtext,langtext,details,notes,comments,remarks,"
    "work log,failure remarks,completion notes,asset description,equipment description,备注",
    "problem": "problem,problem description,problem code,damage,damage text,damage code,damage code text,fecod,fetxt,"
    "failure,failure mode,failure code,failure class,symptom,object part,schadensbild,故障现象",
    "cause": "cause,cause description,cause text,cause code,cause code text,root cause,failure cause,fault,fault found,"
    "fr1code,urcod,urtxt,ursache,故障原因,原因",
    "remedy": "remedy,remedy description,remedy code,action,action taken,corrective action,resolution,solution,"
    "work done,work performed,activity text,activity code,fr2code,mncod,matxt,maßnahme,处理措施,维修措施",
    # Known, so that they are not taken for misspellings of those above.
    "ignore": "order type,work type,work order type,asset type,equipment type,reported by,created by,completed by,"
    "closed by,status date,notification type",
}
_TEXTS = ("description", "notes", "problem", "cause", "remedy")
_DATES = ("opened", "closed")


@dataclass(frozen=True)
class WorkOrders:
    orders: list[WorkOrder]
    remarks: list[str]  # which columns were read as what, and what was left out

    def __iter__(self) -> Iterator[WorkOrder]:
        return iter(self.orders)


def work_orders(
    path: File,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    date_order: DateOrder | None = None,
    content: bytes | None = None,
) -> WorkOrders:
    """The orders in a CSV or xlsx file, or in `content` under that name. Rows with one id make one order."""
    source = Sheet(path, ROLES, "id", columns, sheet, content=content)
    groups: dict[tuple[str, str], list[Row]] = {}
    group: list[Row] = []
    skipped = []
    for row in source.rows(("asset", *_DATES, *_TEXTS)):
        if re.fullmatch(r"(?i)\d([.,]\d+)?e\+\d+", row["id"]):  # which could stand for many orders
            raise row.error(f"has the id {row['id']}, which a spreadsheet has rounded", "export the ids as text")
        is_total = re.fullmatch(r"(?i)(grand |sub)?totals?\b.*|\*+", row["id"])
        if row["id"] and row.cells.keys() - {"id"} and not is_total:
            (group := groups.setdefault((order_key(row["id"]), order_key(row["site"])), [])).append(row)
        elif row["id"] or not row.cells:
            skipped.append(row.number)
        elif group and row.cells.keys() <= {*_TEXTS} - {"description"}:  # a long text runs on
            group.append(row)
        else:
            raise row.error("has no work order's id", "give it one, or name another column with --column id=HEADING")
    if not {*_TEXTS} & {*source.used.values()}:
        raise refuse(source.origin, "no column describes the work", "name one with --column description=HEADING")
    rows = sorted((row for group in groups.values() for row in group), key=lambda row: row.number)
    times = _times(source.origin, rows, date_order)
    remarks = source.remarks + [f"Left out {numbered(skipped)}, with a total or nothing to read."] * bool(skipped)
    return WorkOrders([_order(group, times) for group in groups.values()], remarks)


def _order(rows: Sequence[Row], times: dict[str, str]) -> WorkOrder:
    said: dict[str, dict[str, None]] = {}
    for row in rows:
        for role, cells in row.cells.items():
            said.setdefault(role, {}).update(dict.fromkeys(cells.values()))
    asset, *others = said.get("asset") or [""]
    said.setdefault("notes", {}).update(dict.fromkeys(others))
    dates = {role: sorted(times[text] for row in rows if (text := _date(row, role))) or [""] for role in _DATES}
    return WorkOrder(
        id=rows[0]["id"],
        site=rows[0]["site"],
        asset=asset,
        status=[*said.get("status", [""])][-1],
        opened=dates["opened"][0],
        closed=dates["closed"][-1],
        **{role: "\n".join(map(_plain, said.get(role, ()))) for role in _TEXTS},
    )


def _plain(text: str) -> str:
    """Maximo keeps long descriptions in HTML, and marks them so."""
    if "<!-- RICH TEXT -->" not in text:
        return text.replace("\xa0", " ")
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", text)).split())


def _date(row: Row, role: str) -> str:
    """That of the best-headed column that has one. SAP writes none as 00.00.0000."""
    return next((text for text in row.each(role).values() if not says_nothing(text.replace("0", ""))), "")


def _times(origin: str, rows: Sequence[Row], order: DateOrder | None) -> dict[str, str]:
    """Each date in ISO 8601. Both columns settle the order of day and month together."""
    import pyarrow as pa

    from ontodbn.signals.exports.times import COUNTER, Clock

    clock, columns = None, list[str]()
    try:
        for role in _DATES:
            if dated := {row.number: text for row in rows if (text := _date(row, role))}:
                first = next(row for row in rows if row.number in dated)
                clock = clock or Clock(origin, next(iter(first.each(role))), dated[first.number], order, None)
                clock.survey([pa.array([dated.get(k, "") for k in range(1, max(dated) + 1)])], 0)
                columns += dated.values()
        if clock is None:
            return {}
        if clock.settle() == COUNTER:
            raise refuse(origin, "the dates are bare numbers", "write each like 2026-03-14")
    except ReadingsError as error:
        raise TableError(str(error).replace("--time-column", "--column opened=HEADING or closed=HEADING")) from None
    start, columns = datetime(1970, 1, 1, tzinfo=UTC if clock.zoned else None), list(dict.fromkeys(columns))
    nanoseconds = clock.read([pa.array(columns)]).tolist()
    return {text: (start + timedelta(seconds=time // 10**9)).isoformat() for text, time in zip(columns, nanoseconds)}
