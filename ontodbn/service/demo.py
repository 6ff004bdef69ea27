"""Simulated weeks of the demo plant's readings, and of the work on its cases."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.kb.events import dated
from ontodbn.kb.filing import dismiss_lapsed
from ontodbn.resources import EXAMPLES
from ontodbn.service.service import Service
from ontodbn.signals.recordings import Recording

PLANT = EXAMPLES / "cooling-plant"
HOURS, FAULTY_HOURS, RECORDINGS = 42 * 24, 15, 10
FANS, PUMPS = range(2, 9), range(1, 5)  # the first fan is left for the visitor's own readings
CREW = "simulated crew"
USUAL = {  # each measurement's level and noise
    "Shaft{}.Amplitude1x": (42, 0.8),
    "Shaft{}.Phase1x": (115, 1.5),
    "Shaft{}.Amplitude2x": (12, 1),
    "Gearbox{}.OilTemperature": (62, 0.7),
    "Motor{}.Current": (140, 1.5),
}
RISES = {  # per hour of a fault
    "Shaft{}.Unbalance": {"Shaft{}.Amplitude1x": 2.5},
    "Shaft{}.ThermalBow": {"Shaft{}.Amplitude1x": 2.5, "Shaft{}.Phase1x": 2.5, "Gearbox{}.OilTemperature": 1.1},
    "Shaft{}.Misalignment": {"Shaft{}.Amplitude2x": 1.6},
    "Gearbox{}.LowOil": {"Gearbox{}.OilTemperature": 1.4},
    "Motor{}.WindingFault": {"Motor{}.Current": 1.6},
}


class Trouble(NamedTuple):
    hours_ago: int  # when it was repaired; 0 for one that is still there
    fan: int
    fault: str
    note: str = ""
    real: bool = True  # or else only a sensor went astray


TROUBLES = [
    Trouble(900, 2, "Shaft{}.Unbalance", "Fitted a 40 g balance weight."),
    Trouble(790, 5, "Gearbox{}.LowOil", "The sight glass was empty. Topped up, and changed a weeping seal."),
    Trouble(700, 3, "Shaft{}.Misalignment", "Realigned; a foot had settled."),
    Trouble(610, 8, "Gearbox{}.LowOil", "The oil was fine. The probe had worked loose.", real=False),
    Trouble(520, 4, "Shaft{}.Unbalance", "Balanced in place. Vibration is back to normal."),
    Trouble(430, 6, "Shaft{}.ThermalBow", "Bowed after a hot restart. Straightened by slow rolling."),
    Trouble(330, 7, "Motor{}.WindingFault", "Shorted turns. Exchanged the motor."),
    Trouble(240, 5, "Gearbox{}.LowOil", "Low again; the seal's seat is scored."),
    Trouble(130, 3, "Shaft{}.Misalignment", "Realigned, and shimmed the foot."),
    Trouble(0, 4, "Shaft{}.Unbalance"),
    Trouble(0, 6, "Shaft{}.ThermalBow"),
    Trouble(0, 8, "Gearbox{}.LowOil"),
]


def simulate(service: Service) -> None:
    """Fill a service that serves the demo plant. Readings and repairs come in their order, and end now."""
    random, now = np.random.default_rng(0), datetime.now().replace(minute=0, second=0, microsecond=0)
    times, columns = np.array([now - timedelta(hours=ago) for ago in range(HOURS)][::-1]), _readings(random)
    start = 0
    for ago in sorted({trouble.hours_ago for trouble in TROUBLES}, reverse=True):
        rows, start = slice(start, HOURS - ago), HOURS - ago
        with dated(times[rows][-1] + timedelta(minutes=30 * bool(ago))), service.kb.database.writing():
            service.intake.submit(
                {"time": times[rows], **{name: values[rows] for name, values in columns.items()}}, conclude=True
            )
            for trouble in (each for each in TROUBLES if each.hours_ago == ago > 0):
                _repair(service, trouble)
            dismiss_lapsed(service.kb.database)
    for days in range(RECORDINGS)[::-1]:
        recording = Recording(_recording(random, size=0.3 * max(3 - days, 0)))
        service.intake.submit(recording, (now - timedelta(days=days)).isoformat(), conclude=True)


def _readings(random: np.random.Generator) -> dict[str, Array]:
    columns = {name.format(fan): random.normal(*usual, HOURS) for fan in FANS for name, usual in USUAL.items()}
    for trouble in TROUBLES:
        for name, rise in RISES[trouble.fault].items():
            end = HOURS - trouble.hours_ago
            columns[name.format(trouble.fan)][end - FAULTY_HOURS : end] += rise * np.arange(FAULTY_HOURS)
    for name, level in zip(USUAL, (1, 0, 0, 25, 0)):
        columns[name.format(7)][-60:] = level  # it stands idle
    for pump in PUMPS:
        columns[f"Pump{pump}.Flow"] = random.normal(950, 12, HOURS)
        columns[f"Pump{pump}.Flow"][-12:] -= np.linspace(0, 200 + 15 * pump, 12)
    return {name: values.round(1) for name, values in columns.items()}


def _repair(service: Service, trouble: Trouble) -> None:
    cases, fault = service.kb.cases, trouble.fault.format(trouble.fan)
    for case in cases.find(asset=f"Fan{trouble.fan}"):
        node = service.model.network.index[fault]
        fixing = [name for name, task in cases.actions(case.number).items() if node in task.nodes]
        cases.order(case.number, fixing[:1], CREW)
        if trouble.real:
            outcome: Any = "confirmed" if fault in case.faults else "different"
            cases.close(
                case.number, outcome, [fault], [name for name in case.faults if name != fault], CREW, trouble.note
            )
        else:
            cases.close(case.number, "nothing", by=CREW, note=trouble.note)


def _recording(random: np.random.Generator, size: float) -> dict[str, Any]:
    """Noise, a shaft tone, and impacts of `size` g at the outer race's order, which ring the housing."""
    rate, rpm, order = 12_000, 1750, 3.585
    seconds = np.arange(rate) / rate
    since = seconds % (60 / rpm / order)
    impacts = size * np.exp(-800 * since) * np.sin(2 * np.pi * 3200 * since)
    samples = random.normal(0, 0.03, rate) + 0.05 * np.sin(2 * np.pi * rpm / 60 * seconds) + impacts
    return {"MakeUpBearing.Acceleration": samples, "fs": rate, "rpm": rpm}
