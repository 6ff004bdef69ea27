"""Write simulated readings of a ship's compartment. Every number is invented."""

from pathlib import Path

import numpy as np
import pandas as pd

# At full growth: the rise in °C, smoke in % obscuration a metre, and CO in ppm. Steam and exhaust are no fire.
EVENTS = [
    ("none", 0, 0, 0),
    ("none", 6, 4, 0),
    ("none", 4, 0.5, 18),
    ("smouldering", 3, 7, 45),
    ("flaming", 28, 4, 22),
]


def simulate(runs: int, seed: int) -> pd.DataFrame:
    random, frames, growth = np.random.default_rng(seed), [], np.linspace(0.25, 1, 6)[:, None]
    for run in range(runs):
        fire, *rise = EVENTS[run % len(EVENTS)]
        values = random.normal([26, 1, 6], [3, 0.15, 1]) + growth * rise * random.lognormal(0, 0.3, 3)
        values += random.normal(0, [0.4, 0.08, 0.5], values.shape)
        frames.append(pd.DataFrame(values.round(2), columns=["temperature", "smoke", "CO"]).assign(run=run, fire=fire))
    return pd.concat(frames, ignore_index=True)


if __name__ == "__main__":
    simulate(100, 1).to_csv(Path(__file__).with_name("simulated.csv"), index=False)
