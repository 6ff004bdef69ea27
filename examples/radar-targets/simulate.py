"""Write simulated tracks of a low-resolution radar, with a fifth of the values missing. Every number is invented."""

from pathlib import Path

import numpy as np
import pandas as pd

FEATURES = ["speed", "height", "cross_section", "doppler_width"]  # m/s, m, m², m/s
MEDIANS = {
    "clutter": [12, 150, 0.03, 2],
    "drone": [20, 200, 0.06, 7],
    "helicopter": [55, 600, 5, 16],
    "propeller": [100, 2500, 4, 7],
    "jet": [220, 6000, 8, 4],
}


def simulate(tracks: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    targets = random.choice(list(MEDIANS), tracks)
    values = np.array([MEDIANS[each] for each in targets]) * random.lognormal(0, [0.3, 0.6, 0.9, 0.35], (tracks, 4))
    values[random.random(values.shape) < 0.2] = np.nan
    return pd.DataFrame(values.round(4), columns=FEATURES).assign(target=targets)


if __name__ == "__main__":
    simulate(500, 1).to_csv(Path(__file__).with_name("simulated.csv"), index=False)
