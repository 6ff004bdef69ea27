"""Write the example's simulated readings: four steam heaters and ten control loops, read each minute."""

from pathlib import Path

import numpy as np
import pandas as pd

HEATERS, SETTLING, ONSET = "ABCD", 200, 60  # minutes that are thrown away, and that a faulty run starts with
# Each fault with the tag whose own mechanism it changes.
ORIGINS = {"fouling": "B_Outlet", "strainer": "C_Steam", "boiler": "SupplyPressure", "pump": "PumpPressure"}


def simulate(seed: int, fault: str | None = None, minutes: int = 120) -> pd.DataFrame:
    """A fault is one of ORIGINS, or "sensor" for a dead thermometer. Controllers act on the last minute's readings."""
    noise, rows = np.random.default_rng(seed).normal, []
    supply, feed, room, speed, header, letdown, level, drain = 10.0, 40.0, 20.0, 1450.0, 6.0, 50.0, 50.0, 50.0
    demand, water, tap, valve, outlet, shell = (np.full(4, start) for start in (20.0, 20.0, 50.0, 50.0, 80.0, 3.0))
    for minute in range(-SETTLING, minutes):
        bad = {name: name == fault and minute >= ONSET for name in ORIGINS}
        fouled, blocked = np.array([0, bad["fouling"], 0, 0]), np.array([0, 0, bad["strainer"], 0])
        supply += 0.1 * (10 - 2 * bad["boiler"] - supply) + noise(0, 0.03)
        feed += 0.05 * (40 - feed) + noise(0, 0.25)
        room += 0.05 * (20 - room) + noise(0, 0.2)
        speed += 0.2 * (1450 - speed) + noise(0, 5)
        demand = demand + 0.05 * (20 - demand) + noise(0, 0.2, 4)
        letdown += 3 * (6 - header) + noise(0, 0.1)
        tap = tap + 1.2 * (demand - water) + noise(0, 0.1, 4)
        valve = valve + 0.35 * (80 - outlet) + noise(0, 0.15, 4)
        drain += 0.2 * (level - 50) + 0.1 * (50 - drain) + noise(0, 0.2)
        pump = 4 * (speed / 1450) ** 2 * (1 - 0.08 * bad["pump"]) + noise(0, 0.015)
        header += 0.5 * (0.012 * letdown * supply - 0.02 * (valve.mean() - 50) - header) + noise(0, 0.015)
        water = 0.2 * tap * np.sqrt(pump) + noise(0, 0.1, 4)
        steam = 5 * valve * header * (1 - 0.12 * blocked) + noise(0, 8, 4)
        shell = shell + 0.6 * (steam / 500 - shell) + noise(0, 0.012, 4)
        heat = 800 * (shell / 3) ** 0.7 * (1 - 0.1 * fouled)
        outlet = outlet + 0.4 * (feed + heat / water - outlet) + noise(0, 0.12, 4)
        condensate = 120 * drain + noise(0, 20)
        level += (steam.sum() - condensate) / 400 + noise(0, 0.1)
        each = {"Demand": demand, "WaterValve": tap, "Water": water, "SteamValve": valve, "Steam": steam}
        each |= {"Shell": shell, "Outlet": outlet, "Drop": 0.1 * water**2 + noise(0, 0.3, 4)}
        each["Trap"] = 100 * shell**0.25 + 0.2 * (room - 20) + noise(0, 0.2, 4)
        row = {"SupplyPressure": supply, "LetdownValve": letdown, "HeaderPressure": header}
        row |= {"HeaderTemperature": 100 * header**0.25 + noise(0, 0.1), "TotalSteam": steam.sum() + noise(0, 15)}
        row |= {"RoomTemperature": room, "FeedTemperature": feed, "PumpSpeed": speed, "PumpPressure": pump}
        row["PumpCurrent"] = 30 * (speed / 1450) ** 3 + 0.1 * water.sum() + noise(0, 0.1)
        row |= {f"{heater}_{name}": values[k] for k, heater in enumerate(HEATERS) for name, values in each.items()}
        row["TotalWater"] = water.sum() + noise(0, 0.15)
        row["Delivery"] = water @ outlet / water.sum() + noise(0, 0.04)
        rows.append(row | {"TankLevel": level, "DrainValve": drain, "Condensate": condensate})
    times = pd.date_range("2026-03-02", periods=minutes, freq="min", name="time") + pd.Timedelta(days=seed)
    frame = pd.DataFrame(rows[SETTLING:], times)
    if fault == "sensor":
        frame.loc[times[ONSET:], "A_Trap"] = 0.0
    return frame


FILES = {"normal.csv": (0, None, 1000)} | {f"{name}.csv": (k, name) for k, name in enumerate([*ORIGINS, "sensor"], 1)}

if __name__ == "__main__":
    for file, arguments in FILES.items():
        simulate(*arguments).to_csv(Path(__file__).with_name(file), float_format="%.4g")
